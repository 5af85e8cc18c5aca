import Observation

/// Keys, and the choice of a speech helper.
@MainActor @Observable
public final class Setup {
    public struct Key: Decodable, Sendable {
        public let provider: String
        public let source: String?
    }

    public private(set) var keys: [Key] = []
    /// How the last change went.
    public private(set) var report = ""
    private let client: Client

    init(client: Client) { self.client = client }

    public func loadKeys() async {
        struct Listing: Decodable { let keys: [Key] }
        do {
            keys = try await client.request("key.list").decoded(as: Listing.self).keys
        } catch {
            report = error.sentence
        }
    }

    public func setKey(_ key: String, provider: String, persist: Bool) async {
        let fields: [String: JSON] = ["provider": .string(provider), "key": .string(key), "persist": .bool(persist)]
        await change("key.set", fields, done: persist ? "The key is saved." : "The key lasts until the runtime stops.")
        await loadKeys()
    }

    /// Without a helper, the runtime transcribes by itself.
    public func useSpeechHelper(_ command: [String]?) async {
        let helper = command.map { JSON.array($0.map(JSON.string)) } ?? .null
        await change("settings.save", ["settings": .object(["speech": .object(["helper": helper])])], done: "Saved.")
    }

    private func change(_ op: String, _ fields: [String: JSON], done: String) async {
        do {
            try await client.request(op, fields)
            report = done
        } catch {
            report = error.sentence
        }
    }
}
