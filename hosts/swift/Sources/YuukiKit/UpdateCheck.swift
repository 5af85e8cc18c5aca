import Foundation
import Observation

/// Asks whether there is a newer version, when the user wants to know. It installs nothing.
@MainActor @Observable
public final class UpdateCheck {
    public struct Outcome: Decodable, Equatable, Sendable {
        public let message: String
        public var notes: String?
        var status, url: String?

        public var summary: String { [message, notes].compactMap { $0 }.joined(separator: "\n") }

        /// Only a web page: opening any other address could start a program.
        public var download: URL? {
            guard status == "newer", let link = url.flatMap({ URL(string: $0) }) else { return nil }
            return ["https", "http"].contains(link.scheme) ? link : nil
        }
    }

    public private(set) var isChecking = false
    public var outcome: Outcome?
    private let client: Client

    init(client: Client) { self.client = client }

    public func check() async {
        isChecking = true
        defer { isChecking = false }
        do {
            outcome = try await client.request("update.check").decoded(as: Outcome.self)
        } catch {
            outcome = Outcome(message: error.sentence)
        }
    }
}
