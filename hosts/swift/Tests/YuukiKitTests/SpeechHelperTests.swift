import SpeechHelper
import XCTest

final class SpeechHelperTests: XCTestCase {
    func testTheClosestLocale() {
        let offered = ["en-AU", "en-GB", "en-US", "zh-CN", "zh-HK", "zh-TW"]
        let chosen = ["zh", "zh-Hans-US", "zh-Hant", "en", "en-CN", "en_GB", "fr"].map {
            closestLocale(to: $0, among: offered)
        }
        XCTAssertEqual(chosen, ["zh-CN", "zh-CN", "zh-TW", "en-US", "en-US", "en-GB", nil])
    }

    func testTextSurvivesAPauseWhetherOrNotTheRecognizerBeginsAfresh() {
        for afterThePause in ["Then test", "Build it. Then test"] {
            var heard = Utterances()
            heard.hear("Built", ended: false)
            heard.hear("Build it.", ended: true)
            heard.hear(afterThePause, ended: false)
            XCTAssertEqual(heard.text, "Build it. Then test")
        }
    }
}
