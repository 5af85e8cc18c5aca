/// Adds up a recognizer's guesses. After a pause, Apple's may begin its text afresh, or may carry on with it.
public struct Utterances: Sendable {
    private var earlier = ""
    private var current = ""
    private var currentHasEnded = false

    public init() {}

    public var text: String {
        // Chinese and Japanese are written without spaces.
        let isSpaced = [earlier.unicodeScalars.last, current.unicodeScalars.first].allSatisfy {
            $0.map { !(0x2E80...0x9FFF).contains($0.value) && !(0xFF00...0xFFEF).contains($0.value) } ?? false
        }
        return earlier + (isSpaced ? " " : "") + current
    }

    public mutating func hear(_ guess: String, ended: Bool) {
        guard !guess.isEmpty else { return }
        let words = { (text: String) in text.lowercased().filter { $0.isLetter || $0.isNumber } }
        if currentHasEnded && !words(guess).hasPrefix(words(current)) { earlier = text }
        (current, currentHasEnded) = (guess, ended)
    }
}
