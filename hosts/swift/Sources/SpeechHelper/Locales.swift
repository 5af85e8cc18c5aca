import Foundation

/// Apple names a recognizer by language and region, while a request may say `zh`, or `zh-Hans-US`.
public func closestLocale(to wanted: String, among offered: [String]) -> String? {
    let asked = Locale.Language(identifier: wanted)
    let full = Locale.Language(identifier: asked.maximalIdentifier)
    let usual = Locale.Language(
        identifier: Locale.Language(languageCode: full.languageCode, script: full.script).maximalIdentifier)
    let fitting = offered.sorted().filter { Locale.Language(identifier: $0).languageCode == asked.languageCode }
    let inRegions = [full.region, usual.region].compactMap { region in
        fitting.first { Locale.Language(identifier: $0).region == region }
    }
    return inRegions.first ?? fitting.first
}
