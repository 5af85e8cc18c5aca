import Observation

/// What the runtime's records and deltas add up to.
@MainActor @Observable
final class Mirror {
    private(set) var conversations: [String: Conversation] = [:]
    @ObservationIgnored private var entries: [String: LiveRecord] = [:]

    func conversation(_ id: String) -> Conversation {
        if let known = conversations[id] { return known }
        let new = Conversation(id: id)
        conversations[id] = new
        return new
    }

    /// A listed record may be ahead of changes that were never pushed, so it must not move the cursor.
    func put(_ record: Record, isPushed: Bool = true) {
        let old = entries[record.id]?.record
        guard record.seq >= old?.seq ?? 0 else { return }
        let entry = entries[record.id] ?? LiveRecord(record)
        entries[record.id] = entry
        entry.record = record
        let owner = conversation(record.sessionId)
        owner.changed(entry, from: old)
        if isPushed && owner.isFollowed && owner.loadsUnderWay == 0 { owner.cursor = max(owner.cursor, record.seq) }
    }

    func append(_ delta: Delta) {
        let fields: [String: WritableKeyPath<Record, String?>] = [
            "text": \.text, "reasoning": \.reasoning, "output": \.output,
        ]
        guard let entry = entries[delta.id], let field = fields[delta.field] else { return }
        entry.record[keyPath: field] = (entry.record[keyPath: field] ?? "") + delta.text
    }

    func startOver(_ conversation: Conversation) {
        entries = entries.filter { $0.value.record.sessionId != conversation.id }
        conversation.clear()
    }

    func forget(_ conversation: Conversation) {
        startOver(conversation)
        conversations[conversation.id] = nil
    }
}
