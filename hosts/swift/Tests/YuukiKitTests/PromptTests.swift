import Foundation
import XCTest

@testable import YuukiKit

final class PromptTests: XCTestCase, @unchecked Sendable {
    /// A session, and a prompt with a file that was sent while no runtime could start.
    @MainActor private func stranded(in scratch: Scratch) async throws -> Conversation {
        let first = scratch.store()
        let id = try await scratch.session(in: first).id
        await first.close()
        let offline = scratch.store("/usr/bin/false", [])
        offline.selectedId = id
        let chat = try XCTUnwrap(offline.selected)
        try scratch.write("说明.txt", "内容")
        offline.attach(
            [URL(fileURLWithPath: scratch.root + "/说明.txt"), URL(fileURLWithPath: scratch.workspace)], to: chat)
        XCTAssertEqual(offline.problem?.hasPrefix("workspace cannot be read"), true)
        try FileManager.default.removeItem(atPath: scratch.root + "/说明.txt")
        chat.draft = "Read it"
        await offline.send(chat)
        return chat
    }

    @MainActor func testAnUnsentPromptAndItsFileOutlastTheApp() async throws {
        let scratch = try Scratch(for: self, script: #"[["says", "Read"]]"#)
        let id = try await stranded(in: scratch).id
        let store = scratch.store()
        store.selectedId = id
        let run = try await XCTUnwrap(store.selected).sees("run", "completed", text: "Read it")
        XCTAssertEqual(run.attachments?.map(\.name), ["说明.txt"])
        XCTAssertEqual(try FileManager.default.contentsOfDirectory(atPath: scratch.root + "/app/drafts"), [])
    }

    @MainActor func testADelayedPromptComesBackIfTheModeHasChanged() async throws {
        let scratch = try Scratch(for: self)
        let (first, other) = (scratch.store(), scratch.store())
        let old = try await scratch.session(in: first)
        try await until { old.session?.mode == "ask" }
        await first.close()
        old.draft = "Later"
        await first.send(old)
        try await other.client.request("session.update", ["sessionId": .string(old.id), "mode": .string("auto")])
        await other.close()
        let store = scratch.store()
        try await until { store.problem == store.client.says.sessionChanged }
        store.selectedId = old.id
        XCTAssertEqual(store.selected?.draft, "Later")
    }

    @MainActor func testAnUnknownCommandComesBack() async throws {
        let scratch = try Scratch(for: self, script: #"[["says", "Done"]]"#)
        let store = scratch.store()
        let chat = try await scratch.session(in: store, prompt: "/inti now")
        try await until { chat.draft == "/inti now" }
        XCTAssertEqual(store.problem, store.client.says.unknownCommand("inti"))
        chat.draft = "/init"
        await store.send(chat)
        try await chat.sees("run", "completed", text: "/init")
    }

    @MainActor func testAStalePromptComesBackUnsent() async throws {
        let scratch = try Scratch(for: self)
        let old = try await stranded(in: scratch)
        old.writing.unsent[0].written -= 7200
        let store = scratch.store()
        store.selectedId = old.id
        let chat = try XCTUnwrap(store.selected)
        try await until { chat.draft == "Read it" }
        XCTAssertEqual(chat.attachments.map(\.name), ["说明.txt"])
        XCTAssertEqual(store.problem, store.client.says.expired)
    }

    @MainActor func testAPromptThatHasArrivedIsNotGivenBack() async throws {
        let scratch = try Scratch(for: self, script: #"[["says", "Done"]]"#)
        let store = scratch.store()
        let chat = try await scratch.session(in: store)
        try await until { chat.loadsUnderWay == 0 }
        chat.draft = "Once"
        await store.send(chat)
        await store.takeBack(try XCTUnwrap(chat.unsent.first))
        try await until { store.problem == store.client.says.tooLate }
        try await chat.sees("run", "completed", text: "Once")
        XCTAssertEqual(chat.writing, Writing())
    }

    @MainActor func testARefusedOrWithdrawnPromptReturnsWhole() async throws {
        let scratch = try Scratch(for: self, script: #"[["holds", "Half"]]"#)
        let store = scratch.store()
        let chat = try await scratch.session(in: store, prompt: "Go")
        let long = String(repeating: "很长", count: 60000)
        chat.draft = long
        store.attach(Data([0, 255, 0]), name: "a.bin", to: chat)
        await store.send(chat, queued: true)
        try await until { store.problem?.contains("a.bin") }
        chat.detach(chat.attachments[0])
        store.attach(Data("text".utf8), name: "a.txt", to: chat)
        await store.send(chat, queued: true)
        let queued = try await until { chat.waiting.first }
        XCTAssertNotNil(queued.cut)
        await store.withdraw(queued)
        try await until { chat.draft == long }
        XCTAssertEqual(chat.attachments.map(\.name), ["a.txt"])
        XCTAssertEqual(chat.unsent, [])
    }

    @MainActor func testRetryAWiderGrantAndAnUndoThatIsOutOfDate() async throws {
        let script = """
            [["fails", 400], ["calls", "write_file", {"path": "a", "content": "a"}],
             ["calls", "write_file", {"path": "b", "content": "b"}], ["says", "Done"]]
            """
        let scratch = try Scratch(for: self, script: script)
        let store = scratch.store()
        let chat = try await scratch.session(in: store, prompt: "Write")
        let failed = try await chat.sees("run", "failed")
        XCTAssertTrue(chat.offersRetry(failed))
        await store.retry(chat)
        let request = try await chat.asks()
        request.wider = true
        await request.allow("session")
        try await chat.sees("run", "completed")
        XCTAssertFalse(chat.offersRetry(failed))

        let undo = store.undo(chat, run: failed)
        await undo.load()
        XCTAssertEqual(undo.entries.map(\.path), ["a", "b"])
        try scratch.write("workspace/b", "mine")
        let first = await undo.confirm()
        XCTAssertEqual([first, scratch.read("a") == "a"], [false, true])
        XCTAssertEqual(undo.problem, store.client.says.previewOutdated)
        let second = await undo.confirm()
        XCTAssertTrue(second)
        XCTAssertEqual([scratch.read("a"), scratch.read("b"), chat.draft], [nil, "mine", "Write"])
    }

    @MainActor func testTrustIsForWhatWasShown() async throws {
        let scratch = try Scratch(for: self)
        try scratch.write("workspace/.mcp.json", #"{"mcpServers": {"notes": {"command": "true"}}}"#)
        let store = scratch.store()
        let trust = store.trust(try await scratch.session(in: store))
        await trust.load()
        let shown = try XCTUnwrap(trust.definitions.first, trust.problem ?? "")
        XCTAssertEqual(shown.title, "MCP server · notes")
        try scratch.write("workspace/.mcp.json", #"{"mcpServers": {"notes": {"command": "false"}}}"#)
        await trust.accept(shown)
        XCTAssertNotNil(trust.problem)
        XCTAssertEqual(trust.definitions.map(\.trusted), [false])
        await trust.accept(trust.definitions[0])
        XCTAssertEqual(trust.definitions.map(\.trusted), [true])
        await trust.revoke(trust.definitions[0])
        XCTAssertEqual(trust.definitions.map(\.trusted), [false])
    }
}
