import Foundation
import SpeechHelper

/// The real helper's protocol around a recognizer that always hears the same.
final class Scripted: Recognizer, @unchecked Sendable {
    private var report: (@Sendable (SpeechReport) -> Void)?
    private var heard = Utterances()

    func start(_ request: SpeechRequest, report: @escaping @Sendable (SpeechReport) -> Void) {
        guard request.language != "fr" else { return report(.error(code: "no_model", message: "No French here.")) }
        self.report = report
        report(.state("recording"))
        for (guess, ended) in [("你", false), ("你好，", true)] {
            heard.hear(guess, ended: ended)
            report(.partial(heard.text))
        }
    }

    func stop() {
        for guess in ["世界", "世界。", ""] { heard.hear(guess, ended: true) }
        report?(.final(heard.text, language: "zh"))
    }
}

serve(Scripted())
dispatchMain()
