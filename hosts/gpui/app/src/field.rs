//! A text field that wraps and grows. Its text lives in the app's state.

mod input_method;
mod typing;

use crate::look::{ACCENT, QUIET, SELECTED, change};
use gpui::{
    App, Bounds, Context, ElementInputHandler, Entity, FocusHandle, HighlightStyle, MouseButton, MouseDownEvent,
    MouseMoveEvent, Pixels, Point, ScrollHandle, StyledText, TextLayout, UnderlineStyle, Window, canvas,
    combine_highlights, div, fill, point, prelude::*, px, rgb, size,
};
use yuuki_core::{app_state::AppState, editor::Editor};

pub struct Purpose {
    pub placeholder: &'static str,
    pub editor: fn(&mut AppState) -> &mut Editor,
    /// Enter. The flag is whether Alt was held.
    pub submit: fn(&mut AppState, bool),
    pub edited: fn(&mut AppState),
}

pub struct Field {
    pub focus: FocusHandle,
    app_state: Entity<AppState>,
    purpose: Purpose,
    scroll: ScrollHandle,
    /// As last painted: a layout cannot be asked anything before that.
    layout: Option<TextLayout>,
    painted_caret: Option<(usize, usize)>,
    dragging: bool,
}

impl Field {
    pub fn new(app_state: &Entity<AppState>, purpose: Purpose, cx: &mut App) -> Entity<Self> {
        cx.new(|cx| Self {
            focus: cx.focus_handle(),
            app_state: app_state.clone(),
            purpose,
            scroll: ScrollHandle::new(),
            layout: None,
            painted_caret: None,
            dragging: false,
        })
    }

    fn read<R>(&self, cx: &mut App, look: impl FnOnce(&Editor) -> R) -> R {
        self.app_state.update(cx, |app_state, _| look((self.purpose.editor)(app_state)))
    }

    fn edit(&self, cx: &mut App, edit: impl FnOnce(&mut Editor)) {
        change(&self.app_state, cx, |app_state| {
            let editor = (self.purpose.editor)(app_state);
            let before = (editor.text().to_owned(), editor.marked());
            edit(editor);
            if editor.marked().is_none() && (editor.text() != before.0 || before.1.is_some()) {
                (self.purpose.edited)(app_state);
            }
        });
    }

    fn offset_at(&self, position: Point<Pixels>) -> Option<usize> {
        Some(self.layout.as_ref()?.index_for_position(position).unwrap_or_else(|nearest| nearest))
    }

    fn caret_at(&self, offset: usize) -> Option<Bounds<Pixels>> {
        let layout = self.layout.as_ref()?;
        Some(Bounds::new(layout.position_for_index(offset)?, size(px(1.5), layout.line_height())))
    }

    fn move_to(&self, position: Point<Pixels>, selecting: bool, cx: &mut App) {
        if let Some(offset) = self.offset_at(position) {
            self.edit(cx, |editor| editor.move_to(offset, selecting));
        }
    }

    fn paint_caret(&mut self, window: &mut Window, cx: &mut App) {
        let place = self.read(cx, |editor| (editor.caret(), editor.text().len()));
        let Some(caret) = self.caret_at(place.0).filter(|_| self.focus.is_focused(window)) else { return };
        window.paint_quad(fill(caret, rgb(ACCENT)));
        if self.painted_caret.replace(place) != Some(place) {
            let frame = self.scroll.bounds();
            let shift = (frame.top() - caret.top()).max(px(0.)) + (frame.bottom() - caret.bottom()).min(px(0.));
            if shift != px(0.) {
                self.scroll.set_offset(self.scroll.offset() + point(px(0.), shift));
                window.request_animation_frame();
            }
        }
    }
}

fn styled(editor: &Editor, placeholder: &'static str) -> StyledText {
    if editor.text().is_empty() {
        let quiet = HighlightStyle::color(rgb(QUIET).into());
        return StyledText::new(placeholder).with_highlights([(0..placeholder.len(), quiet)]);
    }
    let selected = HighlightStyle { background_color: Some(rgb(SELECTED).into()), ..Default::default() };
    let underline = Some(UnderlineStyle { thickness: px(1.), ..Default::default() });
    let highlights = combine_highlights(
        Some((editor.selection(), selected)).filter(|(range, _)| !range.is_empty()),
        editor.marked().map(|range| (range, HighlightStyle { underline, ..Default::default() })),
    );
    // One byte for one, so that offsets hold.
    let text = editor.text().replace(|it: char| it.is_ascii_control() && it != '\n', " ");
    StyledText::new(text).with_highlights(highlights)
}

impl Render for Field {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let text = self.read(cx, |editor| styled(editor, self.purpose.placeholder));
        let (field, layout) = (cx.entity(), text.layout().clone());
        let overlay = canvas(
            |_, _, _| {},
            move |bounds, (), window, cx| {
                let handler = ElementInputHandler::new(bounds, field.clone());
                field.update(cx, |field, cx| {
                    window.handle_input(&field.focus, handler, cx);
                    field.layout = Some(layout);
                    field.paint_caret(window, cx);
                });
            },
        );
        div()
            .id("field")
            .track_focus(&self.focus)
            .w_full()
            .max_h(px(180.))
            .overflow_y_scroll()
            .track_scroll(&self.scroll)
            .cursor_text()
            .on_key_down(cx.listener(Self::key_down))
            .on_mouse_down(
                MouseButton::Left,
                cx.listener(|field, event: &MouseDownEvent, _, cx| {
                    field.dragging = true;
                    field.move_to(event.position, event.modifiers.shift, cx);
                }),
            )
            .on_mouse_move(cx.listener(|field, event: &MouseMoveEvent, _, cx| {
                field.dragging &= event.dragging();
                if field.dragging {
                    field.move_to(event.position, true, cx);
                }
            }))
            .child(div().relative().child(text).child(overlay.absolute().top_0().size_full()))
    }
}
