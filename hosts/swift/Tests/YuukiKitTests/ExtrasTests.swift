import Foundation
import XCTest

@testable import YuukiKit

final class ExtrasTests: XCTestCase, @unchecked Sendable {
    @MainActor private func dictating(language: String = "zh") async throws -> (Scratch, Store, Conversation) {
        let scratch = try Scratch(for: self)
        let store = scratch.store()
        await store.setup.useSpeechHelper([checkout.path + "/hosts/swift/.build/debug/scripted-speech"])
        XCTAssertEqual(store.setup.report, "Saved.")
        let chat = try await scratch.session(in: store)
        _ = try XCTUnwrap(store.dictation.isOffered ? true : nil, "The runtime offers no speech.")
        chat.draft = "Note:"
        await store.dictation.start(in: chat, language: language)
        try await until { store.dictation.text == "你好，" || !store.dictation.isActive }
        return (scratch, store, chat)
    }

    @MainActor func testDictationFillsTheDraftWhereItBeganAndStartsNoRun() async throws {
        let (scratch, store, chat) = try await dictating()
        XCTAssertEqual(store.dictation.state, "recording", store.dictation.problem ?? "")
        let other = try await scratch.session(in: store)
        await store.dictation.stop()
        try await until { !store.dictation.isActive }
        XCTAssertEqual([chat.draft, other.draft], ["Note: 你好，世界。", ""])
        try await store.client.request("session.list")
        XCTAssertFalse((chat.records + other.records).contains { $0.type == "run" })
    }

    @MainActor func testACancelOrALostRuntimeEndsDictation() async throws {
        let (_, store, chat) = try await dictating()
        await store.dictation.cancel()
        try await until { !store.dictation.isActive }
        XCTAssertNil(store.dictation.problem)
        await store.dictation.start(in: chat)
        try await until { store.dictation.state == "recording" }
        try store.killRuntime()
        try await until { !store.dictation.isActive }
        XCTAssertNotNil(store.dictation.problem)
        XCTAssertEqual(chat.draft, "Note:")
    }

    @MainActor func testTheHelpersErrorIsShown() async throws {
        let (_, store, _) = try await dictating(language: "fr")
        XCTAssertEqual(store.dictation.problem, "No French here.")
    }

    @MainActor func testUpdateCheck() async throws {
        let scratch = try Scratch(for: self)
        let store = scratch.store()
        let manifest = JSON.object(["update_manifest": .string(scratch.root + "/latest.json")])
        try await store.client.request("settings.save", ["settings": manifest])
        await store.updates.check()
        XCTAssertEqual(store.updates.outcome?.message.contains("latest.json"), true)
        XCTAssertNil(store.updates.outcome?.download)

        try scratch.write("latest.json", #"{"version": "99.0.0", "url": "https://example.invalid/y", "notes": "快"}"#)
        await store.updates.check()
        XCTAssertEqual(store.updates.outcome?.download?.absoluteString, "https://example.invalid/y")
        XCTAssertEqual(store.updates.outcome?.notes, "快")
    }
}
