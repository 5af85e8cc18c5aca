import SwiftUI
import YuukiKit

struct SidebarView: View {
    @Bindable var store: Store
    @Bindable var sidebar: Sidebar

    var body: some View {
        List(selection: $store.selectedId) {
            ForEach(sidebar.sessions) { session in SessionRow(session: session).tag(session.id) }
            if sidebar.hasMore { Button("Show More") { Task { await sidebar.loadMore() } } }
            if let problem = sidebar.problem { Text(problem).foregroundStyle(.secondary) }
        }
        .searchable(text: $sidebar.query, placement: .sidebar)
        .task(id: sidebar.query) { await sidebar.refresh() }
        .toolbar {
            Button("New Session", systemImage: "square.and.pencil") { chooseWorkspace(for: store) }
        }
    }
}

private struct SessionRow: View {
    let session: Record

    var body: some View {
        HStack {
            Text(session.heading).lineLimit(1)
            Spacer()
            if session.activity == "running" { ProgressView().controlSize(.small) }
            if session.activity == "waiting" { Image(systemName: "hand.raised.fill").help("Waiting for you") }
        }
    }
}
