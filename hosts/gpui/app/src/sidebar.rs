use crate::look::{BORDER, PANEL, PAPER, SHADE, act, button, link, rest, row, small, stack};
use crate::shell::Shell;
use gpui::{Context, Div, SharedString, Stateful, div, prelude::*, px, rgb, uniform_list};
use std::ops::Range;
use yuuki_core::app_state::{AppState, UNBORN};
use yuuki_core::record::{Fields, Record};
use yuuki_core::wording::{Tone, one_line};

impl Shell {
    pub fn sidebar(&self, cx: &Context<Self>) -> Div {
        let app_state = self.app_state.read(cx);
        let entries = cx.processor(|shell, range: Range<usize>, _, cx| {
            let sessions = shell.app_state.read(cx).sessions();
            sessions[range].iter().map(|session| shell.entry(session, cx)).collect::<Vec<_>>()
        });
        let new = button("new", "New session").text_center();
        let search = div().px_2().py(px(3.)).rounded_md().border_1().border_color(rgb(BORDER)).bg(rgb(PAPER));
        let more =
            || link("more", "Older sessions").px_2().on_click(act(&self.app_state, AppState::list_more_sessions));
        let update =
            || link("update", "Check for updates").px_2().on_click(act(&self.app_state, AppState::check_for_update));
        let pane = stack().flex_none().w(px(240.)).p_3().bg(rgb(PANEL)).border_r_1().border_color(rgb(BORDER));
        pane.child(new.on_click(cx.listener(|shell, _, window, cx| shell.select(UNBORN, window, cx))))
            .child(search.text_size(px(12.5)).child(self.search.clone()))
            .child(uniform_list("sessions", app_state.sessions().len(), entries).flex_1())
            .children(app_state.has_more_sessions().then(more))
            .children(app_state.client.offers("update.check").then(update))
    }

    fn entry(&self, session: &Record, cx: &Context<Self>) -> Stateful<Div> {
        let id = session.text("id").to_owned();
        let activity = match session.text("activity") {
            "running" => Some(small(Tone::Good, "running")),
            "waiting" => Some(small(Tone::Wary, "needs you")),
            _ => None,
        };
        row()
            .id(SharedString::from(id.clone()))
            .w_full()
            .h_8()
            .px_2()
            .rounded_md()
            .text_size(px(13.))
            .cursor_pointer()
            .when(self.app_state.read(cx).current() == id, |it| it.bg(rgb(SHADE)))
            .hover(|style| style.bg(rgb(SHADE)))
            .child(single_line(title(session)))
            .children(activity)
            .on_click(cx.listener(move |shell, _, window, cx| shell.select(&id, window, cx)))
    }
}

pub fn title(session: &Record) -> String {
    Some(one_line(session.text("title"))).filter(|title| !title.is_empty()).unwrap_or("Untitled".into())
}

/// With `truncate`, gpui keeps the first width that it measures, and so draws no ellipsis in a flexible row.
pub fn single_line(text: String) -> Div {
    rest().text_ellipsis().line_clamp(1).child(text)
}
