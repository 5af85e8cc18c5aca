use super::Field;
use crate::look::change;
use gpui::{App, ClipboardItem, Context, KeyDownEvent, Window, point, px};
use yuuki_core::editor::{Editor, Motion};

impl Field {
    /// Characters do not come this way, but through the input handler.
    pub(super) fn key_down(&mut self, event: &KeyDownEvent, _: &mut Window, cx: &mut Context<Self>) {
        // While it composes, Enter and the arrows are the input method's.
        if self.read(cx, Editor::marked).is_some() {
            return;
        }
        let held = event.keystroke.modifiers;
        let by_word = if cfg!(target_os = "macos") { held.alt } else { held.control };
        let (back, forth) = match (held.platform, by_word) {
            (true, _) => (Motion::LineStart, Motion::LineEnd),
            (_, true) => (Motion::WordLeft, Motion::WordRight),
            _ => (Motion::Left, Motion::Right),
        };
        match event.keystroke.key.as_str() {
            "enter" if held.shift => self.insert("\n", cx),
            "enter" => change(&self.app_state, cx, |app_state| (self.purpose.submit)(app_state, held.alt)),
            "backspace" => self.edit(cx, |editor| editor.delete(back)),
            "delete" => self.edit(cx, |editor| editor.delete(forth)),
            "left" => self.edit(cx, |editor| editor.travel(back, held.shift)),
            "right" => self.edit(cx, |editor| editor.travel(forth, held.shift)),
            "home" => self.edit(cx, |editor| editor.travel(Motion::LineStart, held.shift)),
            "end" => self.edit(cx, |editor| editor.travel(Motion::LineEnd, held.shift)),
            "up" => self.move_by_lines(-1., held.shift, cx),
            "down" => self.move_by_lines(1., held.shift, cx),
            "a" if held.secondary() => self.edit(cx, Editor::select_all),
            "z" if held.secondary() && !held.shift => self.edit(cx, Editor::undo),
            key @ ("c" | "x") if held.secondary() => self.copy(key == "x", cx),
            "v" if held.secondary() => {
                let pasted = cx.read_from_clipboard().and_then(|item| item.text()).unwrap_or_default();
                self.insert(&pasted.replace("\r\n", "\n"), cx);
            }
            _ => return,
        }
        cx.stop_propagation();
    }

    fn insert(&self, text: &str, cx: &mut App) {
        self.edit(cx, |editor| editor.replace(None, text));
    }

    fn copy(&self, cut: bool, cx: &mut App) {
        let text = self.read(cx, |editor| editor.text()[editor.selection()].to_owned());
        if !text.is_empty() {
            cx.write_to_clipboard(ClipboardItem::new_string(text));
            if cut {
                self.insert("", cx);
            }
        }
    }

    fn move_by_lines(&self, lines: f32, selecting: bool, cx: &mut App) {
        if let Some(caret) = self.caret_at(self.read(cx, Editor::caret)) {
            self.move_to(caret.center() + point(px(0.), caret.size.height * lines), selecting, cx);
        }
    }
}
