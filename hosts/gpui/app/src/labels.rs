//! The window's own words. Each label is written where it is used, in both languages, so neither can be missing.

use std::sync::atomic::{AtomicBool, Ordering};
use yuuki_core::language::Language;

static CHINESE: AtomicBool = AtomicBool::new(false);

/// Returns whether the language changed.
pub fn set_language(language: Language) -> bool {
    let chinese = language == Language::Chinese;
    let changed = CHINESE.swap(chinese, Ordering::Relaxed) != chinese;
    if changed {
        gpui_kit::component::set_locale(language.tag());
    }
    changed
}

/// The one of the two that is in the user's language.
pub fn t<T>(english: T, chinese: T) -> T {
    if CHINESE.load(Ordering::Relaxed) { chinese } else { english }
}

/// The status of a call, job, run or question. One that this host does not know is shown as it is.
pub fn status(status: &str) -> &str {
    match status {
        "pending" => t("Pending", "待执行"),
        "waiting" => t("Waiting", "等待中"),
        "running" => t("Running", "运行中"),
        "succeeded" | "completed" => t("Done", "完成"),
        "incomplete" => t("Ended early", "提前结束"),
        "failed" => t("Failed", "失败"),
        "denied" => t("Denied", "已拒绝"),
        "cancelling" => t("Stopping…", "正在停止…"),
        "cancelled" => t("Cancelled", "已取消"),
        "not_run" => t("Not run", "未运行"),
        "unknown" => t("Outcome unknown", "结果未知"),
        "exited" => t("Exited", "已退出"),
        "stopped" => t("Stopped", "已停止"),
        "interrupted" => t("Interrupted", "已中断"),
        "expired" => t("Expired", "已过期"),
        "withdrawn" => t("Withdrawn", "已撤回"),
        "answered" => t("Answered", "已回答"),
        "dismissed" => t("Skipped", "已跳过"),
        other => other,
    }
}

pub fn file_size(bytes: u64) -> String {
    match bytes {
        0..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{} kB", bytes / 1_000),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
