import Foundation
import XCTest

@testable import YuukiKit

final class RunTests: XCTestCase, @unchecked Sendable {
    @MainActor func testATaskWithAnApprovalAndAQuestion() async throws {
        let script = """
            [["calls", "write_file", {"path": "笔记.md", "content": "你好"}],
             ["calls", "write_file", {"path": "no.md", "content": "x"}],
             ["calls", "ask_user", {"question": "More?"}], ["says", "写好", "了 👋"]]
            """
        let scratch = try Scratch(for: self, script: script)
        let store = scratch.store()
        let chat = try await scratch.session(in: store, prompt: "存一条笔记")
        let approval = try await until { chat.pending.first?.record }
        XCTAssertTrue(approval.subject.hasSuffix("笔记.md"))
        await store.allow(approval, scope: approval.offeredScopes[0])
        await store.deny(try await until { chat.pending.first?.record }, note: "Not that one")
        await store.answer(try await chat.sees("question", "pending"), with: "够了")
        try await chat.sees("run", "completed")

        XCTAssertEqual(try String(contentsOfFile: scratch.workspace + "/笔记.md", encoding: .utf8), "你好")
        XCTAssertEqual(chat.records.last?.text, "写好了 👋")
        let calls = chat.rows(toolsOnly: true).map(\.record)
        XCTAssertEqual(calls.map(\.status), ["succeeded", "denied", "succeeded"])
        XCTAssertEqual(calls[0].display?.kind, "diff")
        XCTAssertEqual(calls[1].output?.contains("Not that one"), true)
        XCTAssertEqual(calls[2].output?.contains("够了"), true)
        XCTAssertTrue(chat.pending.isEmpty)
        try await until { chat.session?.usage?.summary == "400 in · 40 out" }
        XCTAssertNil(store.problem)
    }

    @MainActor func testStopKeepsTheTextAndHandsBackWhatWaited() async throws {
        let scratch = try Scratch(for: self, script: #"[["holds", "Half"]]"#)
        let store = scratch.store()
        let chat = try await scratch.session(in: store, prompt: "Go")
        try await chat.sees("message", "streaming", text: "Half")
        for (text, queued) in [("steer", false), ("queue", true)] {
            chat.draft = text
            await store.send(chat, queued: queued)
        }
        chat.draft = "typing"
        let other = try await scratch.session(in: store)
        await store.stop(chat)
        try await until { chat.session?.activity == "idle" }
        try await chat.sees("message", "partial", text: "Half")
        try await chat.sees("run", "cancelled", text: "Go")
        XCTAssertEqual(chat.draft.split(separator: "\n").sorted(), ["queue", "steer", "typing"])
        XCTAssertEqual(other.draft, "")
        XCTAssertNil(chat.activeRun)
    }

    @MainActor func testAKilledRuntimeIsReplacedAndCaughtUpWith() async throws {
        let scratch = try Scratch(for: self, script: #"[["holds", "Half"], ["says", "Back"]]"#)
        let store = scratch.store()
        let chat = try await scratch.session(in: store, prompt: "Go")
        try await chat.sees("message", "streaming", text: "Half")
        try store.killRuntime()
        // Blocks the main thread, so that the prompt is written to a dead pipe before the loss is noticed.
        usleep(200_000)
        chat.draft = "Again"
        await store.send(chat, queued: true)
        try await chat.sees("run", "interrupted", text: "Go")
        try await chat.sees("run", "completed", text: "Again")
        try await until { chat.session?.activity == "idle" }
        XCTAssertEqual(store.problem, "The runtime has stopped.")

        let fresh = scratch.store()
        fresh.selectedId = chat.id
        try await until { fresh.selected?.cursor == chat.cursor }
        XCTAssertEqual(fresh.selected?.records, chat.records)
        XCTAssertEqual(chat.records.filter { $0.type == "run" }.count, 2)
    }

    @MainActor func testSearchModeModelAndKey() async throws {
        let scratch = try Scratch(for: self, script: #"[["says", "好"]]"#)
        let store = scratch.store()
        let chat = try await scratch.session(in: store, prompt: "天气如何")
        try await chat.sees("run", "completed")
        _ = try await scratch.session(in: store)
        XCTAssertEqual(store.sidebar.sessions.count, 2)
        store.sidebar.query = "天气"
        await store.sidebar.refresh()
        XCTAssertEqual(store.sidebar.sessions.map(\.id), [chat.id])

        await store.setMode("plan", of: chat)
        await store.setModel("mock/other", of: chat)
        XCTAssertEqual([chat.session?.mode, chat.session?.model], ["plan", "mock/other"])
        await store.setup.setKey("made-up-key", provider: "deepseek", persist: false)
        XCTAssertEqual(store.setup.keys.first { $0.provider == "deepseek" }?.source, "host", store.setup.report)
    }

    @MainActor func testHistoryComesInPages() async throws {
        let store = try Scratch(for: self).store(yuuki, ["serve", "--load", "1000"])
        store.selectedId = try await until { store.sidebar.sessions.first?.id }
        let chat = try await until { store.selected?.hasOlder == true ? store.selected : nil }
        XCTAssertLessThan(chat.entries.count, 1000)
        while chat.hasOlder && store.problem == nil { await store.loadOlder(chat) }
        XCTAssertGreaterThanOrEqual(chat.entries.count, 1000)
        XCTAssertEqual(chat.entries.map(\.pos), Set(chat.entries.map(\.pos)).sorted())
    }
}
