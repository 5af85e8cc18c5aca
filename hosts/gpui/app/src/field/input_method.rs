use super::Field;
use gpui::{Bounds, Context, EntityInputHandler, Pixels, Point, UTF16Selection, Window};
use std::ops::Range;
use yuuki_core::editor::Editor;

impl EntityInputHandler for Field {
    fn text_for_range(
        &mut self,
        range: Range<usize>,
        adjusted: &mut Option<Range<usize>>,
        _: &mut Window,
        cx: &mut Context<Self>,
    ) -> Option<String> {
        self.read(cx, |editor| {
            let bytes = editor.to_bytes(range);
            *adjusted = Some(editor.to_utf16(bytes.clone()));
            Some(editor.text()[bytes].into())
        })
    }

    fn selected_text_range(&mut self, _: bool, _: &mut Window, cx: &mut Context<Self>) -> Option<UTF16Selection> {
        self.read(cx, |editor| {
            let selection = editor.selection();
            Some(UTF16Selection { reversed: editor.caret() < selection.end, range: editor.to_utf16(selection) })
        })
    }

    fn marked_text_range(&self, _: &mut Window, cx: &mut Context<Self>) -> Option<Range<usize>> {
        self.read(cx, |editor| Some(editor.to_utf16(editor.marked()?)))
    }

    fn unmark_text(&mut self, _: &mut Window, cx: &mut Context<Self>) {
        self.edit(cx, Editor::unmark);
    }

    fn replace_text_in_range(
        &mut self,
        range: Option<Range<usize>>,
        text: &str,
        _: &mut Window,
        cx: &mut Context<Self>,
    ) {
        self.edit(cx, |editor| editor.replace(range.map(|range| editor.to_bytes(range)), text));
    }

    fn replace_and_mark_text_in_range(
        &mut self,
        range: Option<Range<usize>>,
        text: &str,
        selected: Option<Range<usize>>,
        _: &mut Window,
        cx: &mut Context<Self>,
    ) {
        self.edit(cx, |editor| editor.compose(range.map(|range| editor.to_bytes(range)), text, selected));
    }

    /// Where the candidates go. Text that is not painted yet has no place, so the end of the painted text stands in.
    fn bounds_for_range(
        &mut self,
        range: Range<usize>,
        _: Bounds<Pixels>,
        _: &mut Window,
        cx: &mut Context<Self>,
    ) -> Option<Bounds<Pixels>> {
        let start = self.read(cx, |editor| editor.to_bytes(range).start);
        self.caret_at(start.min(self.layout.as_ref()?.len()))
    }

    fn character_index_for_point(
        &mut self,
        at: Point<Pixels>,
        _: &mut Window,
        cx: &mut Context<Self>,
    ) -> Option<usize> {
        let offset = self.offset_at(at)?;
        Some(self.read(cx, |editor| editor.to_utf16(0..offset).end))
    }
}
