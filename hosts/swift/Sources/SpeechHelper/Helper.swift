import Foundation

public struct SpeechRequest: Decodable, Sendable {
    let op: String
    public let source, path, language: String?
}

public enum SpeechReport: Sendable {
    case state(String)
    case partial(String)
    case final(String, language: String?)
    case error(code: String, message: String)

    var fields: [String: String?] {
        switch self {
        case .state(let state): ["type": "speech.state", "state": state]
        case .partial(let text): ["type": "speech.partial", "text": text]
        case .final(let text, let language): ["type": "speech.final", "text": text, "language": language]
        case .error(let code, let message): ["type": "speech.error", "code": code, "message": message]
        }
    }
}

/// Both methods are called on the main queue. `report` may be called from any thread.
public protocol Recognizer: Sendable {
    func start(_ request: SpeechRequest, report: @escaping @Sendable (SpeechReport) -> Void)
    func stop()
}

/// Speaks the helper's side of docs/reference/speech.md for one dictation. The caller then runs the main queue.
public func serve(_ recognizer: some Recognizer) {
    Thread.detachNewThread {
        var started: SpeechRequest?
        while let line = readLine() {
            guard let request = try? JSONDecoder().decode(SpeechRequest.self, from: Data(line.utf8)) else {
                return emit(.error(code: "helper_failed", message: "The helper got a line that is no command."))
            }
            if request.op == "speech.start" && started == nil {
                started = request
                DispatchQueue.main.async { recognizer.start(request, report: emit) }
            } else if request.op == "speech.stop" && started != nil {
                DispatchQueue.main.async { recognizer.stop() }
            }
        }
        // With the runtime gone, nobody else would close the microphone.
        if started == nil { exit(0) }
        DispatchQueue.main.async { recognizer.stop() }
    }
}

@Sendable private func emit(_ report: SpeechReport) {
    DispatchQueue.main.async {
        guard let line = try? JSONEncoder().encode(report.fields.compactMapValues { $0 }) else { exit(1) }
        try? FileHandle.standardOutput.write(contentsOf: line + [UInt8(ascii: "\n")])
        switch report {
        case .final, .error: exit(0)
        case .state, .partial: break
        }
    }
}
