import Observation

/// Holds one record, so that a delta redraws one row and nothing else.
@MainActor @Observable
public final class LiveRecord: Identifiable {
    public nonisolated let id: String
    public internal(set) var record: Record
    let pos: Int
    let type: String
    /// The `pos` that it is drawn at. An approval or a question follows its call, whose id ends in its `pos`.
    let place: Int

    init(_ record: Record) {
        (id, pos, type) = (record.id, record.pos, record.type)
        let call = ["approval", "question"].contains(record.type) ? record.toolId : nil
        place = call?.split(separator: "-").last.flatMap { Int(String($0)) } ?? record.pos
        self.record = record
    }
}

/// What the host has of one session: its records, its draft and the reader's place.
@MainActor @Observable
public final class Conversation: Identifiable {
    public nonisolated let id: String
    public var draft = ""
    public let scroll = ScrollPlace()
    public private(set) var session: Record?
    /// In the order that they are drawn, without the removed ones.
    public private(set) var entries: [LiveRecord] = []
    public private(set) var activeRun: Record?
    /// The approvals and questions that wait for the user.
    public private(set) var pending: [LiveRecord] = []
    public internal(set) var hasOlder = false
    /// False while another process owns the session, whose changes are then not pushed.
    public internal(set) var isLive = true

    @ObservationIgnored var isFollowed = false
    @ObservationIgnored var cursor = 0
    @ObservationIgnored var before: Int?
    /// While old records arrive, a high `seq` does not mean that everything below it has.
    @ObservationIgnored var loadsUnderWay = 0

    init(id: String) { self.id = id }

    public var isStopping: Bool { activeRun?.status == "cancelling" }

    public func rows(toolsOnly: Bool) -> [LiveRecord] {
        let types: Set = toolsOnly ? ["tool", "job"] : ["message", "tool", "job", "run", "steer", "notice", "plan"]
        return entries.filter { types.contains($0.type) }
    }

    func addToDraft(_ text: String, separator: String = "\n") {
        guard !text.isEmpty else { return }
        draft += (draft.last?.isWhitespace ?? true ? "" : separator) + text
    }

    func changed(_ entry: LiveRecord, from old: Record?) {
        let record = entry.record
        let isDrawn = record.removed == nil
        if isDrawn != (old != nil && old?.removed == nil) {
            if isDrawn {
                let before = entries.lastIndex { ($0.place, $0.pos) < (entry.place, entry.pos) }
                entries.insert(entry, at: before.map { $0 + 1 } ?? 0)
            } else {
                entries.removeAll { $0 === entry }
            }
        }
        if record.type == "session" { session = record }
        if record.isActiveRun { activeRun = record } else if activeRun?.id == record.id { activeRun = nil }
        if ["approval", "question"].contains(record.type) {
            pending.removeAll { $0 === entry }
            if isDrawn && record.status == "pending" { pending.append(entry) }
        }
        // Only at the change: history would otherwise refill the draft at every start.
        if record.isReturned, old?.isReturned == false { addToDraft(record.text ?? "") }
    }

    /// Takes the result of `session.open` or `session.history`.
    func loaded(_ result: JSON, movesPage: Bool) {
        struct Page: Decodable {
            let seq, before: Int?
            let more, live: Bool?
        }
        guard let page = try? result.decoded(as: Page.self) else { return }
        cursor = max(cursor, page.seq ?? 0)
        isLive = page.live ?? isLive
        if movesPage { (before, hasOlder) = (page.before, page.more ?? false) }
    }

    func clear() {
        (entries, pending, activeRun, cursor, before, hasOlder) = ([], [], nil, 0, nil, false)
    }
}
