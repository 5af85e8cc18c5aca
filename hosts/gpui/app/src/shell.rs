//! The window: its panes, its shortcuts and where each session is scrolled to.

use crate::field::{Field, Purpose};
use crate::look::{
    BORDER, CAUTION, Fonts, INK, PAPER, act, button, change, chosen, column, link, rest, row, small, stack,
};
use crate::{keys, sidebar};
use gpui::{
    Action, App, Context, Div, Entity, FontWeight, ListAlignment, ListState, PathPromptOptions, Window, div, list,
    prelude::*, px, relative, rgb,
};
use std::collections::{HashMap, HashSet};
use yuuki_core::app_state::{AppState, UNBORN};
use yuuki_core::client::Status;
use yuuki_core::record::Fields;
use yuuki_core::transcript::Transcript;
use yuuki_core::wording::{self, Tone, one_line, printable};

/// A row has no height until it is measured, so this is also the farthest that one frame can scroll.
const OVERDRAW: f32 = 1200.;

pub struct Shell {
    pub app_state: Entity<AppState>,
    pub draft: Entity<Field>,
    pub search: Entity<Field>,
    pub reply: Entity<Field>,
    pub unfolded: HashSet<String>,
    lists: HashMap<String, ListState>,
}

impl Shell {
    pub fn new(app_state: Entity<AppState>, window: &mut Window, cx: &mut Context<Self>) -> Self {
        let draft =
            Purpose { placeholder: "Message Yuuki", editor: AppState::draft, submit: AppState::send, edited: |_| {} };
        let search = Purpose {
            placeholder: "Search",
            editor: |app_state| &mut app_state.search,
            submit: |_, _| {},
            edited: AppState::list_sessions,
        };
        let reply = Purpose {
            placeholder: "Or reply to Yuuki…",
            editor: |app_state| &mut app_state.reply,
            submit: |app_state, _| app_state.send_reply(),
            edited: |_| {},
        };
        let [draft, search, reply] = [draft, search, reply].map(|purpose| Field::new(&app_state, purpose, cx));
        window.focus(&draft.read(cx).focus);
        cx.observe(&app_state, |_, _, cx| cx.notify()).detach();
        Self { app_state, draft, search, reply, unfolded: HashSet::new(), lists: HashMap::new() }
    }

    pub fn select(&self, session: &str, window: &mut Window, cx: &mut App) {
        change(&self.app_state, cx, |app_state| app_state.select(session));
        window.focus(&self.draft.read(cx).focus);
    }

    fn select_next(&mut self, _: &keys::NextSession, window: &mut Window, cx: &mut Context<Self>) {
        let app_state = self.app_state.read(cx);
        let ids: Vec<_> = app_state.sessions().iter().map(|session| session.text("id").to_owned()).collect();
        if let Some(next) = ids.iter().skip_while(|id| *id != app_state.current()).nth(1).or(ids.first()) {
            self.select(next, window, cx);
        }
    }

    fn pick_workspace(&self, cx: &mut App) {
        let options = PathPromptOptions { files: false, directories: true, multiple: false, prompt: None };
        let (picking, app_state) = (cx.prompt_for_paths(options), self.app_state.clone());
        cx.spawn(async move |cx| {
            let picked = picking.await.ok()?;
            let choose = |app_state: &mut AppState| match picked {
                Ok(paths) => paths.iter().flatten().for_each(|it| app_state.choose_workspace(it.display().to_string())),
                Err(error) => app_state.banner = Some(format!("The folder picker cannot be opened: {error}")),
            };
            cx.update(|cx| change(&app_state, cx, choose)).ok()
        })
        .detach();
    }

    /// The current session's list, brought in step with its rows.
    fn list(&mut self, cx: &mut App) -> ListState {
        let splices =
            self.app_state.update(cx, |app_state, _| app_state.transcript_mut().map(Transcript::take_splices));
        let fresh = || ListState::new(0, ListAlignment::Bottom, px(OVERDRAW));
        let list = self.lists.entry(self.app_state.read(cx).current().into()).or_insert_with(fresh);
        for splice in splices.into_iter().flatten() {
            if splice.removed == list.item_count() {
                list.reset(splice.added);
            } else {
                list.splice(splice.index..splice.index + splice.removed, splice.added);
            }
        }
        list.clone()
    }

    fn header(&self, cx: &Context<Self>) -> Div {
        let app_state = self.app_state.read(cx);
        let title = app_state.session().map_or("New session".into(), sidebar::title);
        let facts = app_state
            .session()
            .map(|it| [one_line(it.text("workspace")), one_line(it.text("model")), wording::usage(it)]);
        let facts: Vec<_> = facts.into_iter().flatten().filter(|fact| !fact.is_empty()).collect();
        let filter = app_state.transcript().map(|transcript| {
            let filter = button("filter", "Tools only").when(transcript.tools_only(), chosen);
            filter.on_click(act(&self.app_state, AppState::toggle_tools_only))
        });
        let names = rest()
            .child(row().font_weight(FontWeight::SEMIBOLD).child(sidebar::single_line(title)))
            .when(!facts.is_empty(), |it| it.child(small(Tone::Quiet, facts.join(" · ")).truncate()));
        row().flex_none().h(px(58.)).px_6().border_b_1().border_color(rgb(BORDER)).child(names).children(filter)
    }

    fn banner(&self, cx: &App) -> Option<Div> {
        let app_state = self.app_state.read(cx);
        let (text, control) = match app_state.client.status() {
            Status::Restarting(cause) => (format!("{cause} Restarting…"), None),
            Status::Down(cause) => {
                let restart = act(&self.app_state, |app_state| {
                    app_state.banner = None;
                    app_state.client.restart();
                });
                (cause.clone(), Some(button("restart", "Restart").on_click(restart)))
            }
            _ => (
                app_state.banner.clone()?,
                Some(link("close", "Dismiss").on_click(act(&self.app_state, |it| it.banner = None))),
            ),
        };
        let bar = row().px_6().py_2().bg(rgb(CAUTION));
        Some(bar.child(rest().child(small(Tone::Plain, printable(&text)))).children(control))
    }

    fn welcome(&self, cx: &Context<Self>) -> Div {
        let place = self.app_state.read(cx).workspace().unwrap_or("the folder that Yuuki was started in");
        let pick = button("pick", "Choose a folder…").on_click(cx.listener(|shell, _, _, cx| shell.pick_workspace(cx)));
        let pane = stack().flex_1().items_center().justify_center();
        pane.child(div().text_xl().font_weight(FontWeight::SEMIBOLD).child("What shall we work on?"))
            .child(small(Tone::Quiet, format!("This session will work in {}.", one_line(place))))
            .child(pick)
    }

    fn transcript(&self, state: ListState, cx: &Context<Self>) -> Div {
        let scrolled_up = state.logical_scroll_top().item_ix < state.item_count();
        let jumping = state.clone();
        let jump = button("jump", "Jump to latest ↓").shadow_sm().on_click(move |_, window, _| {
            jumping.reset(jumping.item_count());
            window.refresh();
        });
        let rows =
            cx.processor(|shell, index, _, cx| shell.transcript_row(index, cx).unwrap_or_else(|| div().into_any()));
        let pane = div().relative().flex_1().min_h_0().child(list(state, rows).size_full());
        pane.when(scrolled_up, |it| it.child(row().absolute().bottom_2().w_full().justify_center().child(jump)))
    }

    fn shortcut<A: Action>(&self, action: fn(&mut AppState)) -> impl Fn(&A, &mut Window, &mut App) + use<A> {
        let app_state = self.app_state.clone();
        move |_, _, cx| change(&app_state, cx, action)
    }
}

impl Render for Shell {
    fn render(&mut self, window: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let list = self.list(cx);
        let prompt = self.prompt(cx);
        if prompt.is_none() && self.reply.read(cx).focus.is_focused(window) {
            window.focus(&self.draft.read(cx).focus);
        }
        let body =
            if self.app_state.read(cx).current() == UNBORN { self.welcome(cx) } else { self.transcript(list, cx) };
        let foot = column(stack().children(prompt).child(self.composer(cx))).flex_none().pt_2().pb_4();
        let main = rest().flex().flex_col().child(self.header(cx)).children(self.banner(cx)).child(body).child(foot);
        div()
            .size_full()
            .flex()
            .bg(rgb(PAPER))
            .font_family(cx.global::<Fonts>().text.clone())
            .text_color(rgb(INK))
            .text_size(px(14.))
            .line_height(relative(1.55))
            .on_action(self.shortcut::<keys::Allow>(|app_state| app_state.allow("once")))
            .on_action(self.shortcut::<keys::Deny>(AppState::deny))
            .on_action(self.shortcut::<keys::Dictate>(AppState::toggle_dictation))
            .on_action(self.shortcut::<keys::Stop>(AppState::stop))
            .on_action(self.shortcut::<keys::ToolsOnly>(AppState::toggle_tools_only))
            .on_action(cx.listener(|shell, _: &keys::NewSession, window, cx| shell.select(UNBORN, window, cx)))
            .on_action(cx.listener(|shell, _: &keys::Search, window, cx| window.focus(&shell.search.read(cx).focus)))
            .on_action(cx.listener(Self::select_next))
            .child(self.sidebar(cx))
            .child(main)
    }
}
