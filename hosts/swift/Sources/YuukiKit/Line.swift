import Foundation

struct Delta: Decodable {
    let id, field, text: String
}

struct SpeechEvent: Decodable {
    let type: String
    let state, text, message: String?
}

/// One line from the runtime.
enum Line: Decodable {
    case record(Record)
    case delta(Delta)
    case answer(id: String?, Result<JSON, Failure>)
    case speech(SpeechEvent)
    case unknown

    private struct Envelope: Decodable {
        let type: String
        let seq: Int?
    }

    private enum Key: CodingKey { case id, sessionId, pos, removed, result }

    init(from decoder: Decoder) throws {
        let envelope = try Envelope(from: decoder)
        let fields = try decoder.container(keyedBy: Key.self)
        let id = try? fields.decode(String.self, forKey: .id)
        if let seq = envelope.seq, let id {
            // A later type may give a known field another shape. The record still has its place and moves the cursor.
            self = .record(
                try (try? Record(from: decoder))
                    ?? Record(
                        type: envelope.type, id: id, sessionId: fields.decode(String.self, forKey: .sessionId),
                        seq: seq, pos: fields.decode(Int.self, forKey: .pos),
                        removed: fields.decodeIfPresent(String.self, forKey: .removed)))
            return
        }
        switch envelope.type {
        case "delta": self = .delta(try Delta(from: decoder))
        case "reply": self = .answer(id: id, .success(try fields.decode(JSON.self, forKey: .result)))
        case "error": self = .answer(id: id, .failure(try Failure(from: decoder)))
        case let type where type.hasPrefix("speech."): self = .speech(try SpeechEvent(from: decoder))
        default: self = .unknown
        }
    }
}

/// Turns bytes into lines. It splits before it decodes, so a piece may end inside a character.
struct LineReader {
    private var partial = Data()
    private let decoder = JSONDecoder()

    mutating func read(_ bytes: Data) -> [Line] {
        var pieces = bytes.split(separator: UInt8(ascii: "\n"), omittingEmptySubsequences: false)
        let rest = pieces.removeLast()
        let lines = pieces.compactMap { piece in
            defer { partial = Data() }
            return try? decoder.decode(Line.self, from: partial + piece)
        }
        partial.append(rest)
        return lines
    }
}
