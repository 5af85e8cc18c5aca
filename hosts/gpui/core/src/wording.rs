//! Records as plain text.

use crate::record::{Fields, Record};
use regex::{Captures, Regex};
use serde_json::Value;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Quiet,
    Good,
    Bad,
    Wary,
}

pub type Line = (Tone, String);

pub struct Call {
    pub subject: String,
    pub status: Line,
    pub lines: Vec<Line>,
    /// Whether the last lines matter most.
    pub tails: bool,
}

/// What is ordinary writing comes first, and is left alone. The rules follow `yuuki_runtime/system/text.py`.
static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        [\#*0-9]\x{FE0F}\x{20E3}
        | \x{1F3F4}\x{E0067}\x{E0062}
            (?:\x{E0065}\x{E006E}\x{E0067}|\x{E0073}\x{E0063}\x{E0074}|\x{E0077}\x{E006C}\x{E0073})\x{E007F}
        | \p{ExtPict}(?:[\x{FE0F}\p{EMod}]?\x{200D}\p{ExtPict})*[\x{FE0E}\x{FE0F}]?
        | [\pL\pM\pN--\p{DI}](?:[\x{200C}\x{200D}][\x{600}-\x{DFF}&&[\pL\pM]])+
        | \x{3000}+[\pL\pP\pN--\p{ASCII}--\p{DI}]
        | (?<hidden>[\pC\pZ\p{DI}\x{2800}--[\x20\n\t]])";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Spells out the characters that would not be seen.
pub fn reveal(text: &str) -> String {
    let spell = |found: &Captures| match found.name("hidden").and_then(|it| it.as_str().chars().next()) {
        Some(character) => format!("‹U+{:04X}›", character as u32),
        None => found[0].to_owned(),
    };
    HIDDEN.replace_all(text, spell).replace('\t', "⇥   ")
}

/// Drops the CRs of each hunk whose lines all end in CRLF. Where the endings differ, they are part of the change.
fn without_crlf(diff: &str) -> String {
    let lines: Vec<_> = diff.split_inclusive('\n').collect();
    let cleaned = |hunk: &[&str]| {
        let ends_in_lf = |(index, line): (usize, &&str)| {
            let is_header = line.starts_with("--- ") || line.starts_with("+++ ");
            let is_unended = hunk.get(index + 1).is_some_and(|next| next.starts_with('\\'));
            line.starts_with(['+', '-', ' ']) && !(line.ends_with("\r\n") || is_header || is_unended)
        };
        if hunk.iter().enumerate().any(ends_in_lf) { hunk.concat() } else { hunk.concat().replace("\r\n", "\n") }
    };
    lines.chunk_by(|_, next| !next.starts_with("@@ ")).map(cleaned).collect()
}

/// The text shaper takes some control characters for line breaks, obeys bidi overrides and has no tab stops.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\u{2028}' | '\u{2029}' => shown.push('\n'),
            '\t' => shown.push_str("    "),
            '\r' => {}
            '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' => shown.push('\u{FFFD}'),
            _ if character.is_control() => shown.push('\u{FFFD}'),
            _ => shown.push(character),
        }
    }
    shown
}

pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', " ")
}

fn plain(text: &str) -> Vec<Line> {
    printable(text).lines().map(|line| (Tone::Plain, line.into())).collect()
}

fn diff(text: &str) -> Vec<Line> {
    let mut in_hunk = false;
    let toned = |line: &str| {
        in_hunk |= line.starts_with("@@");
        let tone = match line.chars().next() {
            Some('+') if in_hunk => Tone::Good,
            Some('-') if in_hunk => Tone::Bad,
            Some(' ') => Tone::Plain,
            _ => Tone::Quiet,
        };
        (tone, line.into())
    };
    text.lines().map(toned).collect()
}

/// The block's head already names a single file.
fn without_lone_header(diff: &str) -> &str {
    diff.split_once("\n@@")
        .filter(|(_, rest)| !rest.contains("\n+++ "))
        .map_or(diff, |(head, _)| &diff[head.len() + 1..])
}

fn step(item: &Value) -> Line {
    let (tone, mark) = match item.text("status") {
        "done" => (Tone::Quiet, '✓'),
        "in_progress" => (Tone::Wary, '→'),
        _ => (Tone::Plain, '○'),
    };
    (tone, format!("{mark} {}", one_line(item.text("text"))))
}

fn cut(record: &Record) -> Option<Line> {
    let cut = &record["cut"];
    let text = || format!("Only part of the {} is shown. It has {} bytes.", cut.text("field"), cut.number("bytes"));
    record.has("cut").then(|| (Tone::Wary, text()))
}

/// A `tool` or a `job`.
pub fn call(record: &Record) -> Call {
    let is_job = record["type"] == "job";
    let (display, output) = (if is_job { record } else { &record["display"] }, record.text("output"));
    let kind = if is_job { "command" } else { display.text("kind") };
    let (subject, mut lines) = match kind {
        "command" => (display.text("command").into(), plain(output)),
        "diff" => (
            format!("{}  +{} −{}", display.text("path"), display.number("added"), display.number("removed")),
            diff(&printable(without_lone_header(display.text("diff")))),
        ),
        "matches" => {
            let found = |it: &Value| one_line(&format!("{}:{}  {}", it.text("path"), it["line"], it.text("text")));
            let mut lines: Vec<_> = display.items("matches").iter().map(|it| (Tone::Plain, found(it))).collect();
            lines.extend(display.has("more").then(|| (Tone::Quiet, "There are more matches.".into())));
            (display.text("pattern").into(), lines)
        }
        "plan" => (String::new(), display.items("items").iter().map(step).collect()),
        _ if display.has("path") => (display.text("path").into(), plain(output)),
        _ => (if record.has("input") { record["input"].to_string() } else { String::new() }, plain(output)),
    };
    let status = record.text("status");
    if kind == "diff" && status != "succeeded" {
        lines.splice(..0, plain(output));
    }
    lines.extend(cut(record));
    let exit_code = display["exitCode"].as_i64().filter(|&code| code != 0);
    let status = match (status, exit_code, record["resolution"]["happened"].as_bool()) {
        (_, Some(code), _) => (Tone::Bad, format!("exit {code}")),
        (_, _, Some(true)) => (Tone::Quiet, "you said it happened".into()),
        (_, _, Some(false)) => (Tone::Quiet, "you said it did not happen".into()),
        ("unknown", ..) => (Tone::Wary, "outcome unknown".into()),
        ("succeeded", ..) => (Tone::Good, status.into()),
        ("failed" | "denied", ..) => (Tone::Bad, status.into()),
        ("waiting" | "running", ..) => (Tone::Wary, status.into()),
        _ => (Tone::Quiet, status.replace('_', " ")),
    };
    Call { subject: printable(&subject), status, lines, tails: kind == "command" }
}

/// Exactly what an approval is for.
pub fn asked(approval: &Record) -> Vec<Line> {
    let mut lines: Vec<_> = cut(approval).into_iter().collect();
    lines.extend(approval.has("leavesSandbox").then(|| (Tone::Wary, "This runs outside the sandbox.".into())));
    if let risk @ Value::Object(_) = &approval["risk"] {
        lines.push((Tone::Wary, reveal(&format!("Risk: {}. {}", risk.text("level"), risk.text("reason")))));
    }
    for field in ["command", "path", "url", "text"] {
        lines.extend(plain(&reveal(approval.text(field))));
    }
    lines.extend(diff(&reveal(&without_crlf(approval.text("diff")))));
    lines
}

/// What there is to say of a record that is neither a message nor a call.
pub fn remark(record: &Record) -> Option<Line> {
    let (text, reason) = (record.text("text"), record.text("reason"));
    let (tone, text) = match (record.text("type"), record.text("status")) {
        ("run", _) if matches!(reason, "withdrawn" | "handed_back") => return None,
        ("run", "queued") => (Tone::Quiet, format!("Queued: {text}")),
        ("run", "cancelled") => (Tone::Quiet, "Stopped.".into()),
        ("run", "interrupted") => (Tone::Wary, "Interrupted: the runtime stopped during this run.".into()),
        ("run", "incomplete") => (Tone::Wary, format!("Ended early: {}.", reason.replace('_', " "))),
        ("run", "failed") => (Tone::Bad, record["error"].text("message").into()),
        ("steer", "pending") => (Tone::Quiet, format!("Steering: {text}")),
        ("approval", "denied") if record.has("note") => (Tone::Quiet, format!("Denied: {}", record.text("note"))),
        ("notice", _) => (Tone::Quiet, text.into()),
        _ => return None,
    };
    Some((tone, printable(&text)))
}

/// The figures that the provider reported, and no others.
pub fn usage(session: &Record) -> String {
    let usage = &session["usage"];
    let tokens = |field, label| usage[field].as_u64().map(|count| format!("{count} {label}"));
    // A plus marks a sum that leaves out requests.
    let partial = if usage.number("unpriced") + usage.number("unreported") > 0 { "+" } else { "" };
    let cost = usage["cost"].as_f64().map(|cost| format!("${cost:.4}{partial}"));
    let unreported = (usage.number("unreported") > 0).then(|| format!("{} unreported", usage["unreported"]));
    let parts: Vec<_> =
        [tokens("input", "in"), tokens("output", "out"), cost, unreported].into_iter().flatten().collect();
    parts.join(" · ")
}
