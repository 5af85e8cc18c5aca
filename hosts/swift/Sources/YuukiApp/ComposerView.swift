import SwiftUI
import YuukiKit

struct ComposerView: View {
    let store: Store
    let conversation: Conversation

    var body: some View {
        VStack(spacing: 6) {
            DraftEditor(conversation: conversation)
            Controls(store: store, conversation: conversation)
        }
        .padding(10)
    }
}

/// It reads only the draft, so that streaming never redraws it. Return is left to the input method.
private struct DraftEditor: View {
    @Bindable var conversation: Conversation
    @FocusState private var isFocused: Bool

    var body: some View {
        TextEditor(text: $conversation.draft).font(.body).frame(height: 72).focused($isFocused)
            .accessibilityLabel("Message")
            .onAppear { isFocused = true }
    }
}

private struct Controls: View {
    let store: Store
    let conversation: Conversation
    @AppStorage("speechLanguage") private var language = ""

    var body: some View {
        HStack {
            if store.dictation.isOffered {
                Button("Dictate", systemImage: "mic") {
                    Task { await store.dictation.start(in: conversation, language: language) }
                }
                .disabled(store.dictation.isActive)
            }
            Text(conversation.session?.usage?.summary ?? "").font(.caption).foregroundStyle(.secondary)
            Spacer()
            if conversation.activeRun != nil {
                Button(conversation.isStopping ? "Stopping…" : "Stop") { Task { await store.stop(conversation) } }
                    .keyboardShortcut(".")
                    .disabled(conversation.isStopping)
                Button("Queue") { Task { await store.send(conversation, queued: true) } }
                    .keyboardShortcut(.return, modifiers: [.command, .shift])
            }
            Button(conversation.activeRun == nil ? "Send" : "Steer") { Task { await store.send(conversation) } }
                .keyboardShortcut(.return, modifiers: .command)
                .help("⌘Return")
        }
    }
}

struct DictationBar: View {
    let dictation: Dictation

    var body: some View {
        if dictation.isActive {
            Banner(text: "\(dictation.state.capitalized)… \(dictation.text)") {
                Button("Done") { Task { await dictation.stop() } }
                Button("Cancel") { Task { await dictation.cancel() } }
            }
        } else if let problem = dictation.problem {
            Banner(text: problem) { Button("Dismiss") { dictation.problem = nil } }
        }
    }
}
