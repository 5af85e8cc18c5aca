import SwiftUI
import YuukiKit

/// `Text` shows a `String` variable as it is: no Markdown, link or image in it takes effect.
struct RowView: View {
    let store: Store
    let entry: LiveRecord

    var body: some View {
        let record = entry.record
        // One view whatever the record, or the lazy stack has to build every row to count them.
        VStack(alignment: .leading, spacing: 0) {
            switch record.type {
            case "message": MessageView(message: record)
            case "tool", "job": CallView(store: store, call: record).padding(.vertical, 4)
            case "plan": PlanView(items: record.items ?? []).padding(.vertical, 4)
            case "notice": Remark(text: record.text)
            default: Remark(text: record.remark)
            }
            Remark(text: record.cutNote)
        }
        .frame(maxWidth: .infinity, alignment: .leading)
        .textSelection(.enabled)
    }
}

struct Remark: View {
    let text: String?

    var body: some View {
        if let text { Text(text).font(.callout).foregroundStyle(.secondary).padding(.vertical, 4) }
    }
}

private struct MessageView: View {
    let message: Record

    var body: some View {
        if let reasoning = message.reasoning, !reasoning.isEmpty {
            DisclosureGroup("Reasoning") { Remark(text: reasoning).frame(maxWidth: .infinity, alignment: .leading) }
        }
        if let text = message.text, !text.isEmpty {
            Text(text)
                .padding(8)
                .background(Color.accentColor.opacity(message.role == "user" ? 0.12 : 0))
                .clipShape(RoundedRectangle(cornerRadius: 8))
                .padding(.vertical, 4)
        }
        Remark(text: message.refusal)
        if message.status == "partial" { Remark(text: "Unfinished") }
    }
}

struct PlanView: View {
    let items: [PlanItem]

    var body: some View {
        VStack(alignment: .leading, spacing: 4) {
            ForEach(items.indices, id: \.self) { index in
                Label(items[index].text, systemImage: symbol(items[index].status))
            }
        }
    }

    private func symbol(_ status: String?) -> String {
        ["done": "checkmark.circle.fill", "in_progress": "circle.lefthalf.filled"][status ?? ""] ?? "circle"
    }
}
