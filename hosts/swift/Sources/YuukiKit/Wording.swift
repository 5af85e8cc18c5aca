import Foundation

extension String {
    /// With controls, bidi marks and zero-width characters spelled out, so that what is read is what is approved.
    public var revealed: String {
        unicodeScalars.map { scalar in
            let hiding: [Unicode.GeneralCategory] = [
                .control, .format, .lineSeparator, .paragraphSeparator, .spaceSeparator, .privateUse, .unassigned,
            ]
            let isHidden =
                hiding.contains(scalar.properties.generalCategory) || scalar.properties.isDefaultIgnorableCodePoint
                || scalar.value == 0x2800
            let isPlain = scalar == "\n" || scalar == "\t" || scalar == " "
            return isHidden && !isPlain ? String(format: "⟨U+%04X⟩", scalar.value) : "\(scalar)"
        }.joined()
    }

    public func lastLines(_ count: Int) -> String {
        components(separatedBy: "\n").suffix(count).joined(separator: "\n")
    }

    /// A status as words.
    var spoken: String { replacingOccurrences(of: "_", with: " ") }
}

extension Usage {
    public var summary: String {
        // A plus marks a sum that leaves out requests.
        let leftOut: Int = unpriced ?? unreported ?? 0
        let format = leftOut > 0 ? "$%.4f+" : "$%.4f"
        let parts = [
            input.map { "\($0) in" }, output.map { "\($0) out" }, cost.map { String(format: format, $0) },
            unreported.flatMap { $0 > 0 ? "\($0) unreported" : nil },
        ]
        return parts.compactMap { $0 }.joined(separator: " · ")
    }
}

extension Record {
    public var heading: String { title.flatMap { $0.isEmpty ? nil : $0 } ?? "New Session" }

    public var cutNote: String? { cut.map { "Only a part of the \($0.field) is shown. It has \($0.bytes) bytes." } }

    /// What a call was asked to do, where its heading does not say so.
    public var request: String {
        if let command = display?.command ?? command { return "$ \(command.revealed)" }
        return ["matches", "files", "excerpt"].contains(display?.kind) ? "" : input?.pretty ?? ""
    }

    /// A call's status, with its exit code or the user's verdict.
    public var outcome: String {
        let verdict = resolution.map { $0.happened ? "you said it happened" : "you said it did not happen" }
        return [status?.spoken, (display?.exitCode ?? exitCode).map { "exit \($0)" }, verdict].compactMap { $0 }
            .joined(separator: " · ")
    }

    /// What a run or a steer has to say that its messages do not.
    public var remark: String? {
        switch status {
        case "queued": "Queued: \(text ?? "")"
        case "pending": "Steering: \(text ?? "")"
        case "running", "waiting", "cancelling", "completed", "delivered": nil
        default:
            [status?.spoken.capitalized, error?.message ?? reason?.spoken].compactMap { $0 }.joined(separator: ": ")
        }
    }

    /// Exactly what an approval asks about, but for its diff.
    public var subject: String { [command, path, url, text].compactMap { $0 }.joined(separator: "\n").revealed }
}
