import AppKit
import SwiftUI
import YuukiKit

@main
struct YuukiApp: App {
    @NSApplicationDelegateAdaptor(AppDelegate.self) private var delegate

    var body: some Scene {
        Window("Yuuki", id: "main") { MainView(store: delegate.store) }
            .defaultSize(width: 1000, height: 720)
            .commands {
                CommandGroup(after: .appInfo) {
                    Button("Check for Updates…") { Task { await delegate.store.updates.check() } }
                }
                CommandGroup(replacing: .newItem) {
                    Button("New Session…") { chooseWorkspace(for: delegate.store) }.keyboardShortcut("n")
                }
            }
        Settings { SettingsView(setup: delegate.store.setup) }
    }
}

@MainActor
final class AppDelegate: NSObject, NSApplicationDelegate {
    let store = Store {
        let chosen = UserDefaults.standard.string(forKey: "runtime") ?? ""
        return try Launch.find(chosen: chosen.isEmpty ? nil : chosen, environment: ProcessInfo.processInfo.environment)
    }

    func applicationShouldTerminate(_ sender: NSApplication) -> NSApplication.TerminateReply {
        Task {
            await store.client.close()
            sender.reply(toApplicationShouldTerminate: true)
        }
        return .terminateLater
    }
}

@MainActor
func chooseWorkspace(for store: Store) {
    let panel = NSOpenPanel()
    panel.canChooseDirectories = true
    panel.canChooseFiles = false
    panel.canCreateDirectories = true
    panel.message = "Choose the folder to work in."
    panel.directoryURL = store.selected?.session?.workspace.map { URL(fileURLWithPath: $0) }
    guard panel.runModal() == .OK, let folder = panel.url else { return }
    Task { await store.newSession(workspace: folder.path) }
}
