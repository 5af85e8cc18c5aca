/// What the kit itself has to say. The views' words are in `Labels`.
struct Sentences {
    let labels: Labels

    private func pick(_ en: String, _ zh: String) -> String { labels.pick(en, zh) }

    func stopped(_ stderr: String) -> String { (pick("The runtime has stopped. ", "Yuuki 已停止。") + stderr).trimmed }
    var reconnecting: String { pick("Yuuki cannot be reached. Connecting again…", "连不上 Yuuki，正在重新连接…") }
    var answerLost: String { pick("No answer came, so check whether this was done.", "没有收到回应，请确认操作是否已生效。") }
    var restLost: String { pick("The rest of this text could not be stored.", "其余内容未能保存。") }
    var dictationLost: String { pick("The connection ended, and the dictation with it.", "连接已断开，语音输入随之中止。") }

    func notInstalled(_ chosen: String?) -> String {
        pick(
            "\(chosen.map { "\($0) is no program." } ?? "yuuki is not on your shell's PATH.") Install it, or give its path in Settings.",
            "\(chosen.map { "\($0) 不是可执行的程序。" } ?? "在 shell 的 PATH 中找不到 yuuki。")请安装它，或在设置中填写它的路径。")
    }

    var tooMuch: String {
        pick("That is too large to send. Attach fewer or smaller files.", "内容太大，无法发送。请减少附件，或换用较小的文件。")
    }
    var commandWithFiles: String { pick("A ! command takes no attachments.", "! 命令不能带附件。") }
    var tooLate: String {
        pick("Yuuki already had that message, so it could not be taken back.", "Yuuki 已经收到这条消息，无法撤回。")
    }
    var expired: String { pick("This waited for more than an hour, so it was not sent.", "这条消息等待超过一小时，因此没有发送。") }
    var sessionChanged: String {
        pick(
            "The session's mode or model has changed since you wrote this. Check them, and send it again.",
            "你写下这条消息之后，会话的模式或模型变了。请确认后重新发送。")
    }
    func unknownCommand(_ name: String) -> String {
        pick(
            "There is no command /\(name). To send it as text, put a space before it.",
            "没有 /\(name) 这个命令。如要作为普通文本发送，请在开头加一个空格。")
    }
    func tooLarge(_ name: String) -> String { pick("\(name) is larger than 20 MiB.", "\(name) 超过了 20 MiB。") }
    func cannotKeep(_ cause: String) -> String { pick("The draft could not be saved. ", "无法保存草稿。") + cause }
    func damagedDraft(_ path: String) -> String {
        pick("A draft could not be read. It is in \(path).", "有一份草稿无法读取，已移到 \(path)。")
    }

    func unreadable(_ name: String) -> String {
        pick("\(name) cannot be read. If it is a folder, attach the files in it.", "无法读取 \(name)。如果它是文件夹，请添加其中的文件。")
    }

    var runEnded: String { pick("The run has ended.", "任务已结束。") }
    var runWaits: String { pick("Yuuki needs your answer.", "Yuuki 在等你处理。") }
    var fromSubagent: String { pick("From a sub-agent", "来自子智能体") }
    var hiddenCharacters: String { pick("This has hidden characters, which are spelled out.", "其中含有隐藏字符，已经标出。") }

    func scopes(isPlan: Bool) -> [Choice] {
        [
            Choice(id: "once", name: isPlan ? pick("Go ahead", "开始执行") : pick("Allow once", "允许一次")),
            Choice(id: "session", name: pick("This session", "本会话内允许")),
            Choice(id: "project", name: pick("This project", "本项目内允许")),
            Choice(id: "user", name: pick("Every workspace", "所有工作区内允许")),
        ]
    }

    func status(_ status: String?) -> String {
        switch status {
        case "queued": pick("Queued", "排队中")
        case "pending": pick("Pending", "待执行")
        case "waiting": pick("Waiting", "等待中")
        case "running": pick("Running", "运行中")
        case "cancelling": pick("Stopping…", "正在停止…")
        case "succeeded", "completed": pick("Done", "完成")
        case "failed": pick("Failed", "失败")
        case "denied": pick("Denied", "已拒绝")
        case "cancelled": pick("Cancelled", "已取消")
        case "not_run": pick("Not run", "未运行")
        case "unknown": pick("Outcome unknown", "结果未知")
        case "exited": pick("Exited", "已退出")
        case "stopped": pick("Stopped", "已停止")
        case "interrupted": pick("Interrupted", "已中断")
        case "expired": pick("Expired", "已过期")
        case "withdrawn": pick("Withdrawn", "已撤回")
        case "dismissed": pick("Skipped", "已跳过")
        default: status ?? ""
        }
    }

    var saved: String { pick("Saved.", "已保存。") }
    var deviceLanguage: String { pick("Same as this device", "跟随此设备") }
    var ownServer: String { pick("Another OpenAI-compatible server…", "其他 OpenAI 兼容服务器…") }
    func connected(_ count: Int) -> String { pick("Connected. Models on offer: \(count).", "已连接，共有 \(count) 个模型。") }
    func nameTaken(_ name: String) -> String {
        pick("There is already a provider called \(name).", "已经有名为 \(name) 的服务商。")
    }

    var keyUnproven: String {
        pick(
            "Nothing was saved, since this did not work. Confirm again to replace the present key anyway.",
            "连接未成功，因此没有保存。如果仍要替换现有密钥，请再确认一次。")
    }

    var willReturn: String { pick("Will be restored", "将恢复") }
    var willGo: String { pick("Will be removed", "将删除") }
    var willStay: String { pick("Will stay", "将保留") }
    var mayBeYours: String { pick("May be your own changes", "可能是你自己的改动") }
    var noFileChanges: String { pick("No files change.", "没有文件变动。") }
    var unlistedStay: String {
        pick("Now that you have chosen by file, those that are not listed stay.", "按文件选择后，未列出的文件将保留。")
    }
    func omitted(_ count: Int) -> String { pick("\(count) more are not listed.", "另有 \(count) 项未列出。") }
    func counts(_ added: Int, _ removed: Int) -> String? { added + removed > 0 ? "+\(added) −\(removed)" : nil }

    var previewOutdated: String {
        pick(
            "Nothing was undone, because something changed after the preview. This is the new preview.",
            "预览之后又有了变化，因此没有撤销任何内容。这是新的预览。")
    }

    /// What a rewind leaves as it is.
    func leftBy(_ report: FileReport, except undone: Set<String> = []) -> [String] {
        let conflicts = (report.conflicts ?? []).filter { !undone.contains($0) }
            .map { joined(pick("Kept, as someone else changed it too", "保留（别处也改过）"), $0.visible) }
        let rest = (report.notUndone ?? []).filter { !undone.contains($0.path ?? "") }
            .map { joined(pick("Cannot be undone", "无法撤销"), $0.line) }
        let more = report.omitted ?? 0
        return conflicts + rest + (more > 0 ? [omitted(more)] : [])
    }

    func definition(_ kind: String) -> String {
        ["server": pick("MCP server", "MCP 服务器"), "hook": pick("Hook", "钩子"), "plugin": pick("Plugin", "插件")][kind]
            ?? kind
    }

    var total: String { pick("Total", "合计") }

    var usageGroups: [Choice] {
        [
            Choice(id: "day", name: pick("By day", "按日期")), Choice(id: "model", name: pick("By model", "按模型")),
            Choice(id: "workspace", name: pick("By workspace", "按工作区")),
        ]
    }

    var usageColumns: [String] {
        [
            "", pick("Requests", "请求"), pick("Input", "输入"), pick("Cached", "缓存"), pick("Output", "输出"),
            pick("Cost", "费用"),
        ]
    }

    func caveat(unreported: Int, unpriced: Int, more: Bool) -> String? {
        joined(
            unreported > 0 ? pick("Requests with no usage reported: \(unreported)", "\(unreported) 次请求用量未知") : nil,
            unpriced > 0 ? pick("Requests with no known price: \(unpriced)", "\(unpriced) 次请求价格未知") : nil,
            more ? pick("There are more rows.", "还有更多，未全部列出。") : nil
        ).nonEmpty
    }
}
