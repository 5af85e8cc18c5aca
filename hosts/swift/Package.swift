// swift-tools-version: 6.0
import PackageDescription

// Swift 6.0's libswiftObservation.so names a symbol that no library exports.
let observation: [LinkerSetting] = [.unsafeFlags(["-Xlinker", "--allow-shlib-undefined"], .when(platforms: [.linux]))]

let package = Package(
    name: "Yuuki",
    platforms: [.macOS(.v15)],
    products: [.library(name: "YuukiKit", targets: ["YuukiKit"])],
    targets: [
        .target(name: "YuukiKit"),
        .target(name: "SpeechHelper"),
        .executableTarget(name: "scripted-speech", dependencies: ["SpeechHelper"], path: "Tests/ScriptedSpeech"),
        .executableTarget(
            name: "store-memory", dependencies: ["YuukiKit"], path: "Benchmarks/StoreMemory",
            linkerSettings: observation),
        .testTarget(name: "YuukiKitTests", dependencies: ["YuukiKit", "SpeechHelper"], linkerSettings: observation),
    ]
)

#if os(macOS)
    // Swift 6 mode traps when a framework calls an unannotated callback on its own thread.
    let lenient: [SwiftSetting] = [.swiftLanguageMode(.v5)]
    package.targets += [
        .executableTarget(name: "YuukiApp", dependencies: ["YuukiKit"], swiftSettings: lenient),
        .executableTarget(
            name: "yuuki-apple-speech", dependencies: ["SpeechHelper"], path: "Sources/AppleSpeech",
            swiftSettings: lenient),
    ]
#endif
