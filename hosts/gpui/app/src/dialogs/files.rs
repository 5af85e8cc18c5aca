//! Files that can be ticked, beside the diff of the current one. The review and the undo both show them.

use super::{Next, Previous, Read, Runtime, Tick, loading, problem, submit_key, warning, work};
use crate::labels::t;
use crate::look::{counts, faint, icon, quiet_button, rest, row, stack};
use crate::text;
use gpui_kit::assets::IconName;
use gpui_kit::component::diff::{Diff, DiffFile, DiffParseOptions, DiffState};
use gpui_kit::component::{ActiveTheme, checkbox::Checkbox, scroll::ScrollableElement, v_flex};
use gpui_kit::{
    App, ClipboardItem, Div, Entity, EventEmitter, FocusHandle, Focusable, Pixels, ScrollStrategy, Size, Task,
    UniformListScrollHandle, Window, canvas, div, prelude::*, px, uniform_list,
};
use serde_json::Value;
use std::{cell::Cell, collections::BTreeMap, ops::Range, rc::Rc};
use yuuki_core::review::{Span, visible};
use yuuki_core::{app_state::AppState, record::Fields};

pub struct FileRow {
    pub path: String,
    pub ticked: bool,
    pub certain: bool,
    pub counts: (u64, u64),
    pub status: &'static str,
}

/// The user has ticked or unticked the row with this index.
pub struct Toggled(pub usize);

pub struct Files {
    state: Entity<AppState>,
    focus: FocusHandle,
    span: Span,
    rows: Vec<FileRow>,
    current: usize,
    scroll: UniformListScrollHandle,
    /// The path that was last asked for. `file` is its answer, once that has come.
    asked: Option<(String, Task<()>)>,
    file: Option<Result<Value, String>>,
    diff: Entity<DiffState>,
    /// The size at which this file's diff was last drawn.
    drawn: Rc<Cell<Size<Pixels>>>,
    /// Stands above each diff.
    pub caption: Option<&'static str>,
}

impl Files {
    pub fn new(state: &Entity<AppState>, cx: &mut Context<Self>) -> Self {
        Self {
            state: state.clone(),
            focus: cx.focus_handle().tab_stop(true),
            span: Span::default(),
            rows: Vec::new(),
            current: 0,
            scroll: UniformListScrollHandle::new(),
            asked: None,
            file: None,
            diff: cx.new(|cx| DiffState::new([], cx)),
            drawn: Rc::default(),
            caption: None,
        }
    }

    /// From now on diffs are those of this span, and the current one is read again.
    pub fn set_span(&mut self, span: Span) {
        (self.span, self.asked) = (span, None);
    }

    pub fn set_rows(&mut self, rows: Vec<FileRow>, window: &mut Window, cx: &mut Context<Self>) {
        let path = self.rows.get(self.current).map(|row| &row.path);
        let index = rows.iter().position(|row| Some(&row.path) == path).unwrap_or(0);
        self.rows = rows;
        self.select(index, window, cx);
    }

    fn select(&mut self, index: usize, window: &mut Window, cx: &mut Context<Self>) {
        cx.notify();
        let Some(path) = self.rows.get(index).map(|row| row.path.clone()) else { return };
        self.current = index;
        if self.asked.as_ref().is_some_and(|(asked, _)| *asked == path) {
            return;
        }
        self.scroll.scroll_to_item(index, ScrollStrategy::Nearest);
        // The diff is about to go, and must not take the focus with it.
        if self.diff.focus_handle(cx).is_focused(window) {
            self.focus.focus(window, cx);
        }
        self.file = None;
        self.drawn.take();
        let (span, wanted) = (self.span.clone(), path.clone());
        let read = async move |runtime: &Runtime| span.file(runtime, &wanted).await;
        let task = work(&self.state, window, cx, read, |view, file, _, cx| {
            view.file = Some(file.map_err(|failure| failure.message).and_then(|file| {
                let file = file.unwrap_or_default();
                let patch: String = file.text("diff").lines().map(|line| visible(line) + "\n").collect();
                let parsed = DiffFile::parse_with(&patch, DiffParseOptions::new().truncated_hunks(true));
                let parsed = parsed.map_err(|error| error.to_string())?;
                view.diff.update(cx, |diff, cx| diff.set_files(parsed, cx));
                Ok(file)
            }));
        });
        self.asked = Some((path, task));
    }

    fn has_lines(&self) -> bool {
        matches!(&self.file, Some(Ok(file)) if file.text("diff").contains("\n@@"))
    }

    fn lines(&mut self, range: Range<usize>, _: &mut Window, cx: &mut Context<Self>) -> Vec<impl IntoElement + use<>> {
        let line = |index: usize| {
            let file = self.rows.get(index)?;
            let tick = Checkbox::new("tick").checked(file.ticked).tab_stop(false);
            let line = row().id(index).w_full().h_8().px_2();
            let line = line
                .when(index == self.current, |line| line.bg(cx.theme().list_active))
                .child(tick.on_click(cx.listener(move |_, _, _, cx| cx.emit(Toggled(index)))))
                .child(rest().overflow_hidden().whitespace_nowrap().text_ellipsis_start().child(visible(&file.path)))
                .when(!file.certain, |line| line.child(icon(IconName::TriangleAlert, cx.theme().warning)))
                .child(counts(file.counts.0, file.counts.1, cx))
                .child(faint(file.status, cx).flex_none());
            Some(line.on_click(cx.listener(move |view, _, window, cx| {
                view.focus.focus(window, cx);
                view.select(index, window, cx);
            })))
        };
        range.filter_map(line).collect()
    }

    fn pane(&self, cx: &App) -> Option<Div> {
        let current = self.rows.get(self.current)?;
        let file = self.file.as_ref().and_then(|file| file.as_ref().ok());
        let copy = file.filter(|_| self.has_lines()).map(|file| {
            let patch = file.text("diff").to_owned();
            let copy = quiet_button("copy", t("Copy the diff", "复制差异")).tab_stop(false);
            copy.on_click(move |_, _, cx| cx.write_to_clipboard(ClipboardItem::new_string(patch.clone())))
        });
        let remark = match &self.file {
            None => Some(loading(cx)),
            Some(Err(message)) => problem(message, cx),
            Some(Ok(file)) if file.has("remark") => Some(div().child(file.text("remark").to_owned())),
            Some(Ok(_)) => (!self.has_lines()).then(|| {
                div().child(t(
                    "No lines differ. It may be an empty file, a folder or a change of permissions.",
                    "没有不同的行。可能是空文件、文件夹，或只改了权限。",
                ))
            }),
        };
        let doubt = t(
            "Some of this may be your own work. The preview of an undo shows whether the file can go back.",
            "其中可能有你自己的改动。撤销前的预览会显示这个文件能否恢复。",
        );
        let path = text::plain("path", visible(&current.path)).flex_1().font_weight(gpui_kit::FontWeight::MEDIUM);
        let head = stack().px_3().py_2().child(row().min_h_5().child(path).children(copy));
        let head = head.when(!current.certain, |head| head.child(warning(doubt, cx))).children(remark);
        let head = head.children(self.caption.filter(|_| self.has_lines()).map(|caption| faint(caption, cx)));
        let diff = Diff::new(&self.diff).header_visible(false).soft_wrap(true).size_full().border_0().rounded_none();
        let pane = v_flex().flex_1().min_w_0().child(head);
        Some(pane.when(self.has_lines(), |pane| {
            pane.child(div().relative().flex_1().min_h_0().child(diff).child(self.redraw()))
        }))
    }

    /// The library's diff learns its width while it is drawn, and the frame that it asks for then never comes.
    fn redraw(&self) -> impl IntoElement + use<> {
        let drawn = self.drawn.clone();
        let watcher = canvas(
            move |bounds, window, _| {
                if drawn.replace(bounds.size) != bounds.size {
                    window.on_next_frame(|window, _| window.refresh());
                }
            },
            |_, _, _, _| {},
        );
        watcher.absolute().inset_0()
    }
}

impl EventEmitter<Toggled> for Files {}

impl Focusable for Files {
    fn focus_handle(&self, _: &App) -> FocusHandle {
        self.focus.clone()
    }
}

impl Render for Files {
    fn render(&mut self, window: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let rows = uniform_list("files", self.rows.len(), cx.processor(Self::lines)).track_scroll(&self.scroll);
        let list = div().key_context("FileList").track_focus(&self.focus).relative().w(px(320.)).flex_none();
        let edge = if self.focus.is_focused(window) { cx.theme().ring } else { cx.theme().border };
        let list = list.border_1().border_color(edge).child(rows.size_full()).vertical_scrollbar(&self.scroll);
        let pane = div().flex().flex_1().min_w_0().border_1().border_l_0().border_color(cx.theme().border);
        div()
            .key_context("Files")
            .on_action(cx.listener(|view, _: &Previous, window, cx| {
                view.select(view.current.saturating_sub(1), window, cx);
            }))
            .on_action(cx.listener(|view, _: &Next, window, cx| view.select(view.current + 1, window, cx)))
            .on_action(cx.listener(|view, _: &Tick, _, cx| cx.emit(Toggled(view.current))))
            .on_action(cx.listener(|view, _: &Read, window, cx| {
                if view.has_lines() {
                    view.diff.focus_handle(cx).focus(window, cx);
                }
            }))
            .size_full()
            .flex()
            .child(list)
            .child(pane.children(self.pane(cx)))
    }
}

pub fn keys(cx: &App) -> Div {
    let submit = submit_key();
    let keys = t(
        format!("↑ ↓ change the file · Space ticks or unticks · Enter goes to its diff · {submit} undoes"),
        format!("↑ ↓ 切换文件 · 空格勾选或取消 · Enter 查看差异 · {submit} 撤销"),
    );
    faint(keys, cx).flex_1().min_w_0()
}

/// Names under a heading, or nothing if there are none.
pub fn group(heading: Div, id: &str, names: &[String], cx: &App) -> Option<Div> {
    let lines: Vec<_> = names.iter().map(|name| visible(name)).collect();
    (!names.is_empty())
        .then(|| v_flex().child(heading).child(text::output(id.to_owned(), &lines.join("\n"), cx).py_1()))
}

/// Calls and paths that an undo does not reach. Each reason is given once, above all that it applies to.
pub fn reasons(heading: &'static str, entries: &[Value], cx: &App) -> Vec<Div> {
    let mut subjects = BTreeMap::<_, Vec<_>>::new();
    for entry in entries {
        let mut subject = entry["path"].as_str().unwrap_or(entry.text("command")).to_owned();
        if !entry.items("variables").is_empty() {
            subject += &format!(" ({})", yuuki_core::undo::paths(entry, "variables").join(", "));
        }
        subjects.entry(entry["why"].as_str().unwrap_or(entry.text("reason"))).or_default().push(subject);
    }
    let colon = t(": ", "：");
    subjects
        .iter()
        .filter_map(|(why, names)| group(warning(format!("{heading}{colon}{why}"), cx), why, names, cx))
        .collect()
}
