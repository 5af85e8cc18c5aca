import SwiftUI
import YuukiKit

struct MainView: View {
    let store: Store

    var body: some View {
        NavigationSplitView {
            SidebarView(store: store, sidebar: store.sidebar).navigationSplitViewColumnWidth(min: 200, ideal: 240)
        } detail: {
            VStack(spacing: 0) {
                Banners(store: store)
                if let conversation = store.selected {
                    SessionView(store: store, conversation: conversation).id(conversation.id)
                } else {
                    Button("Choose a Workspace…") { chooseWorkspace(for: store) }
                        .frame(maxWidth: .infinity, maxHeight: .infinity)
                }
            }
        }
    }
}

/// News that never takes the keyboard from the draft, as an alert would.
private struct Banners: View {
    let store: Store

    var body: some View {
        switch store.client.status {
        case .connected: EmptyView()
        case .connecting: Banner(text: "Starting…") {}
        case .restarting: Banner(text: "Restarting the runtime…") {}
        case .stopped(let cause): Banner(text: cause) { Button("Try Again") { store.client.restart() } }
        }
        if let problem = store.problem {
            Banner(text: problem) { Button("Dismiss") { store.problem = nil } }
        }
        if store.updates.isChecking {
            Banner(text: "Checking for updates…") {}
        } else if let outcome = store.updates.outcome {
            Banner(text: outcome.summary) {
                if let download = outcome.download { Link("Download", destination: download) }
                Button("Dismiss") { store.updates.outcome = nil }
            }
        }
    }
}

struct Banner<Actions: View>: View {
    let text: String
    @ViewBuilder let actions: () -> Actions

    var body: some View {
        HStack {
            Text(text).lineLimit(8).textSelection(.enabled)
            Spacer()
            actions()
        }
        .padding(8)
        .background(Color.yellow.opacity(0.15))
    }
}
