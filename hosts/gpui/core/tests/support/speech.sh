read -r start
echo '{"type":"speech.state","state":"recording"}'
echo '{"type":"speech.partial","text":"你好"}'
read -r stop
echo '{"type":"speech.final","text":"你好，世界","language":"zh"}'
