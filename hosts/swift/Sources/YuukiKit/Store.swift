import Foundation
import Observation

/// All that the app shows, and all that it can do. Views only read it and call it.
@MainActor @Observable
public final class Store {
    public let client: Client
    public let dictation: Dictation
    public let updates: UpdateCheck
    public let setup: Setup
    public let sidebar: Sidebar
    public var toolsOnly = false
    /// The last thing that went wrong, until the user dismisses it.
    public var problem: String?
    public private(set) var selected: Conversation?
    let mirror = Mirror()

    public init(launch: @escaping @Sendable () throws -> Launch) {
        client = Client(launch: launch)
        dictation = Dictation(client: client)
        updates = UpdateCheck(client: client)
        setup = Setup(client: client)
        sidebar = Sidebar(client: client, mirror: mirror)
        client.onLine = { [weak self] in self?.receive($0) }
        client.onGreeting = { [weak self] in self?.catchUp() }
        client.onLoss = { [weak self] in self?.lost() }
    }

    public var selectedId: String? {
        get { selected?.id }
        set {
            selected = newValue.map(mirror.conversation)
            if let selected, !selected.isFollowed || !selected.isLive { open(selected) }
        }
    }

    public func newSession(workspace: String) async {
        struct Made: Decodable { let sessionId: String }
        let result = await attempt("session.new", ["workspace": .string(workspace), "key": .string(UUID().uuidString)])
        if let made = try? result?.decoded(as: Made.self) { selectedId = made.sessionId }
    }

    public func loadOlder(_ conversation: Conversation) async {
        guard conversation.hasOlder, let before = conversation.before else { return }
        let fields: [String: JSON] = ["sessionId": .string(conversation.id), "before": .number(Double(before))]
        guard let page = await attempt("session.history", fields), conversation.before == before else { return }
        conversation.loaded(page, movesPage: true)
    }

    /// A failure becomes the `problem`.
    @discardableResult
    func attempt(_ op: String, _ fields: [String: JSON]) async -> JSON? {
        do {
            return try await client.request(op, fields)
        } catch {
            problem = error.sentence
            return nil
        }
    }

    private func open(_ conversation: Conversation) {
        conversation.isFollowed = true
        // The next greeting opens it.
        guard client.status == .connected else { return }
        let after = conversation.cursor
        let fields: [String: JSON] = [
            "sessionId": .string(conversation.id), "after": after == 0 ? .null : .number(Double(after)),
        ]
        conversation.loadsUnderWay += 1
        client.send("session.open", fields) { [self] answer in
            conversation.loadsUnderWay -= 1
            switch answer {
            case .success(let result): conversation.loaded(result, movesPage: after == 0)
            case .failure(let failure): couldNotOpen(conversation, failure)
            }
        }
    }

    private func couldNotOpen(_ conversation: Conversation, _ failure: Failure) {
        switch failure.code {
        case "answer_lost", "disconnected": break
        case "bad_cursor":
            // The store is older than the view, as after a backup was restored.
            mirror.startOver(conversation)
            open(conversation)
        default:
            if failure.code == "not_found" { mirror.forget(conversation) }
            conversation.isFollowed = false
            problem = failure.message
        }
    }

    private func catchUp() {
        for conversation in mirror.conversations.values where conversation.isFollowed { open(conversation) }
        Task {
            await attempt("session.watch", [:])
            await sidebar.refresh()
        }
    }

    private func lost() {
        dictation.runtimeLost()
        if case .restarting(let cause) = client.status { problem = cause }
    }

    private func receive(_ line: Line) {
        switch line {
        case .record(let record): mirror.put(record)
        case .delta(let delta): mirror.append(delta)
        case .speech(let event): dictation.receive(event)
        case .answer(_, .failure(let failure)): problem = failure.message
        case .answer, .unknown: break
        }
    }
}
