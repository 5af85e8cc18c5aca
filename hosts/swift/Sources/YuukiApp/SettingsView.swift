import SwiftUI
import YuukiKit

struct SettingsView: View {
    let setup: Setup
    @AppStorage("runtime") private var runtime = ""
    @AppStorage("speechLanguage") private var language = ""
    @State private var provider = ""
    @State private var key = ""

    var body: some View {
        Form {
            Section("API key") {
                Picker("Provider", selection: $provider) {
                    Text("Choose").tag("")
                    ForEach(setup.keys, id: \.provider) { key in
                        Text(key.source == nil ? key.provider : "\(key.provider) ✓").tag(key.provider)
                    }
                }
                SecureField("Key", text: $key)
                Button("Save Key") { saveKey() }.disabled(provider.isEmpty || key.isEmpty)
            }
            Section("Dictation") {
                TextField("Language, such as zh-CN", text: $language)
                HStack {
                    if let helper = Bundle.main.url(forAuxiliaryExecutable: "yuuki-apple-speech") {
                        Button("Use Apple Speech") { Task { await setup.useSpeechHelper([helper.path]) } }
                    }
                    Button("Use Whisper") { Task { await setup.useSpeechHelper(nil) } }
                }
            }
            Section("Runtime") { TextField("Path of yuuki, from its next start", text: $runtime) }
            Text(setup.report).foregroundStyle(.secondary)
        }
        .formStyle(.grouped)
        .frame(width: 520, height: 460)
        .task { await setup.loadKeys() }
    }

    private func saveKey() {
        let entered = key
        key = ""
        Task { await setup.setKey(entered, provider: provider, persist: true) }
    }
}
