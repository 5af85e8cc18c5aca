from tests.client import speech_helper
from tests.client.helpers import until
from yuuki_runtime.client import Speech


async def test_a_late_reader_gets_the_transcript_of_each_dictation(client, home, tmp_path):
    home.set(speech={"helper": [*speech_helper.COMMAND, str(tmp_path)]})
    async with client:
        with client.events() as events, client.events() as late:
            started = []
            for _ in range(2):
                started.append((await client.request("speech.start"))["speechId"])
                assert (await until(events, Speech, type="speech.partial")).text == "你好 <b>so far</b>"
                await client.request("speech.stop")
                await until(events, Speech, state="idle")
            for speech_id in started:
                final = await until(late, Speech, type="speech.final")
                assert (final.speech_id, final.text, final.language) == (speech_id, "你好 from the microphone", "zh")
                await until(late, Speech, speech_id=speech_id, state="idle")
