import AVFoundation
import Speech
import SpeechHelper

/// Apple Speech, on this device or not at all. Its state is touched only on the main queue.
final class AppleRecognizer: Recognizer, @unchecked Sendable {
    private var report: @Sendable (SpeechReport) -> Void = { _ in }
    private var recognizer: SFSpeechRecognizer?
    private var task: SFSpeechRecognitionTask?
    private var engine: AVAudioEngine?
    private var liveAudio: SFSpeechAudioBufferRecognitionRequest?
    private var heard = Utterances()
    private var isStopped = false

    func start(_ request: SpeechRequest, report: @escaping @Sendable (SpeechReport) -> Void) {
        self.report = report
        SFSpeechRecognizer.requestAuthorization { status in
            DispatchQueue.main.async {
                if status == .authorized { self.begin(request) } else { self.refused("Speech Recognition") }
            }
        }
    }

    func stop() {
        isStopped = true
        guard let engine else { return }
        self.engine = nil
        engine.stop()
        engine.inputNode.removeTap(onBus: 0)
        report(.state("transcribing"))
        liveAudio?.endAudio()
    }

    private func begin(_ request: SpeechRequest) {
        let language = request.language ?? Locale.preferredLanguages.first ?? "en-US"
        let offered = SFSpeechRecognizer.supportedLocales().map(\.identifier)
        // Without this support, `requiresOnDeviceRecognition` is ignored and the audio goes to Apple.
        guard let locale = closestLocale(to: language, among: offered),
            let recognizer = SFSpeechRecognizer(locale: Locale(identifier: locale)),
            recognizer.supportsOnDeviceRecognition
        else {
            let remedy = "Turn on Dictation for it in System Settings > Keyboard."
            return report(.error(code: "no_model", message: "This Mac cannot recognize \(language) offline. \(remedy)"))
        }
        self.recognizer = recognizer
        if request.source == "file", let path = request.path {
            report(.state("transcribing"))
            return recognize(SFSpeechURLRecognitionRequest(url: URL(fileURLWithPath: path)))
        }
        AVCaptureDevice.requestAccess(for: .audio) { isGranted in
            DispatchQueue.main.async {
                if isGranted { self.listen() } else { self.refused("Microphone") }
            }
        }
    }

    private func listen() {
        // The stop came while macOS was asking for permission.
        if isStopped { return finish() }
        let missing = SpeechReport.error(code: "no_microphone", message: "This Mac has no microphone.")
        guard AVCaptureDevice.default(for: .audio) != nil else { return report(missing) }
        let engine = AVAudioEngine()
        let format = engine.inputNode.outputFormat(forBus: 0)
        // A tap with an empty format raises an exception that Swift cannot catch.
        guard format.sampleRate > 0, format.channelCount > 0 else { return report(missing) }
        let audio = SFSpeechAudioBufferRecognitionRequest()
        recognize(audio)
        engine.inputNode.installTap(onBus: 0, bufferSize: 1024, format: format) { buffer, _ in audio.append(buffer) }
        engine.prepare()
        do {
            try engine.start()
        } catch {
            return report(.error(code: "no_microphone", message: error.localizedDescription))
        }
        self.engine = engine
        liveAudio = audio
        report(.state("recording"))
    }

    private func recognize(_ request: SFSpeechRecognitionRequest) {
        request.requiresOnDeviceRecognition = true
        request.shouldReportPartialResults = true
        request.addsPunctuation = true
        // The recognizer's queue is the main one unless it is changed.
        task = recognizer?.recognitionTask(with: request) { result, error in self.receive(result, error) }
    }

    private func receive(_ result: SFSpeechRecognitionResult?, _ error: Error?) {
        if let result {
            heard.hear(result.bestTranscription.formattedString, ended: result.speechRecognitionMetadata != nil)
            if result.isFinal { return finish() }
            report(.partial(heard.text))
        }
        guard let error else { return }
        let cause = error as NSError
        let isSilence = cause.domain == "kAFAssistantErrorDomain" && cause.code == 1110
        if isSilence { finish() } else { report(.error(code: "helper_failed", message: cause.localizedDescription)) }
    }

    private func finish() {
        report(.final(heard.text, language: recognizer?.locale.identifier))
    }

    private func refused(_ permission: String) {
        let message = "Allow Yuuki under System Settings > Privacy & Security > \(permission)."
        report(.error(code: "not_permitted", message: message))
    }
}
