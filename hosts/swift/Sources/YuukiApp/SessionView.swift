import SwiftUI
import YuukiKit

struct SessionView: View {
    @Bindable var store: Store
    let conversation: Conversation

    var body: some View {
        VStack(spacing: 0) {
            if !conversation.isLive {
                Banner(text: "Another process is working in this session.") {
                    Button("Refresh") { store.selectedId = conversation.id }
                }
            }
            TranscriptView(store: store, conversation: conversation)
            Divider()
            PendingView(store: store, conversation: conversation)
            DictationBar(dictation: store.dictation)
            ComposerView(store: store, conversation: conversation)
        }
        .navigationTitle(conversation.session?.heading ?? "Yuuki")
        .navigationSubtitle(conversation.session?.workspace ?? "")
        .toolbar {
            ModelButton(store: store, conversation: conversation)
            Picker("Mode", selection: mode) {
                ForEach(Store.modes, id: \.self) { mode in Text(mode.capitalized).tag(mode) }
            }
            Toggle("Tools Only", systemImage: "wrench.and.screwdriver", isOn: $store.toolsOnly).help("Tools only")
        }
    }

    private var mode: Binding<String> {
        Binding(
            get: { conversation.session?.mode ?? "ask" },
            set: { chosen in Task { await store.setMode(chosen, of: conversation) } })
    }
}

private struct ModelButton: View {
    let store: Store
    let conversation: Conversation
    @State private var isOpen = false
    @State private var model = ""

    var body: some View {
        Button(conversation.session?.model ?? "Choose a Model") {
            model = conversation.session?.model ?? ""
            isOpen = true
        }
        .popover(isPresented: $isOpen) {
            TextField("provider/model", text: $model).frame(width: 280).padding().onSubmit {
                isOpen = false
                Task { await store.setModel(model, of: conversation) }
            }
        }
    }
}
