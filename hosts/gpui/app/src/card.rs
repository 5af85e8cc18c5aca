//! The approval or question that waits for the user. It never takes the focus, so typing cannot answer it.

use crate::labels::t;
use crate::look::{act, button, change, faint, icon, rest, row, stack, tag};
use crate::{artifacts, text};
use gpui_kit::assets::IconName;
use gpui_kit::component::button::ButtonVariants;
use gpui_kit::component::input::{Input, InputEvent, InputState};
use gpui_kit::component::scroll::ScrollableElement;
use gpui_kit::component::{ActiveTheme, Disableable, Sizable, StyledExt, radio::Radio};
use gpui_kit::{App, Context, Div, Entity, Focusable, ScrollHandle, Task, Window, div, prelude::*, px};
use std::collections::HashMap;
use yuuki_core::app_state::{ARMING, AppState};
use yuuki_core::record::{self, Fields, Record};

pub struct Card {
    state: Entity<AppState>,
    /// What is drawn, which is what an answer is about.
    request: Option<Record>,
    /// Why a part of the request is not shown.
    incomplete: Option<String>,
    wider: bool,
    note: Entity<InputState>,
    /// What was typed on cards that are out of sight, by request.
    notes: HashMap<String, String>,
    scroll: ScrollHandle,
    _preparing: Task<()>,
}

impl Card {
    pub fn new(state: Entity<AppState>, window: &mut Window, cx: &mut Context<Self>) -> Self {
        let note = cx.new(|cx| InputState::new(window, cx));
        cx.observe_in(&state, window, |this, _, window, cx| this.sync(window, cx)).detach();
        cx.subscribe(&note, |this, _, event, cx| match event {
            InputEvent::PressEnter { .. } if !this.note(cx).is_empty() => this.send_note(cx),
            _ => cx.notify(),
        })
        .detach();
        let scroll = ScrollHandle::new();
        Self {
            state,
            request: None,
            incomplete: None,
            wider: false,
            note,
            notes: HashMap::new(),
            scroll,
            _preparing: Task::ready(()),
        }
    }

    fn sync(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let waiting = self.state.read(cx).prompt();
        if waiting.map(|it| it.text("id")) == self.request.as_ref().map(|it| it.text("id")) {
            return;
        }
        let typed = self.note(cx);
        if let Some(left) = std::mem::replace(&mut self.request, waiting.cloned()).filter(|_| !typed.is_empty()) {
            self.notes.insert(left.text("id").into(), typed);
        }
        // What is typed next must not land on the next card.
        if self.note.focus_handle(cx).is_focused(window) {
            window.dispatch_action(Box::new(crate::keys::FocusComposer), cx);
        }
        (self.wider, self.scroll, self._preparing) = (false, ScrollHandle::new(), Task::ready(()));
        cx.notify();
        let Some(request) = self.request.clone() else { return };
        let placeholder = match request.text("type") {
            "question" => t("Your answer", "输入你的回答"),
            _ => t("If you deny it, say why (optional)", "如果拒绝，可以说明原因（选填）"),
        };
        self.note.update(cx, |note, cx| {
            note.set_value(self.notes.remove(request.text("id")).unwrap_or_default(), window, cx);
            note.set_placeholder(placeholder, window, cx);
        });
        self.incomplete = request.has("cut").then(|| t("Loading the rest…", "正在加载其余内容…").into());
        let state = self.state.clone();
        self._preparing = cx.spawn(async move |this, cx| {
            let whole = artifacts::uncut(&state, &request, cx).await;
            let _ = this.update(cx, |this, cx| {
                this.incomplete = whole.as_ref().err().cloned();
                this.request = Some(whole.unwrap_or(request));
                cx.notify();
            });
            cx.background_executor().timer(ARMING).await;
            let _ = this.update(cx, |_, cx| cx.notify());
        });
    }

    pub fn focus(&self, window: &mut Window, cx: &mut App) {
        if self.request.is_some() {
            self.note.focus_handle(cx).focus(window, cx);
        }
    }

    fn note(&self, cx: &App) -> String {
        self.note.read(cx).value().trim().to_owned()
    }

    fn approval(&self) -> Option<&Record> {
        self.request.as_ref().filter(|request| request["type"] == "approval")
    }

    pub fn allow(&mut self, scope: &str, cx: &mut Context<Self>) {
        if let Some(approval) = self.approval().filter(|it| it["scopes"].has(scope) && self.incomplete.is_none()) {
            change(&self.state, cx, |state| state.allow(approval.text("id"), scope, self.wider && scope != "once"));
        }
    }

    pub fn deny(&mut self, cx: &mut Context<Self>) {
        let note = self.note(cx);
        if let Some(approval) = self.approval() {
            change(&self.state, cx, |state| state.deny(approval.text("id"), &note));
        }
    }

    pub fn toggle_wider(&mut self, cx: &mut Context<Self>) {
        self.wider = !self.wider && self.approval().is_some_and(|it| it["words"].has("wider"));
        cx.notify();
    }

    fn send_note(&mut self, cx: &mut Context<Self>) {
        let note = self.note(cx);
        match &self.request {
            Some(it) if it["type"] == "question" => change(&self.state, cx, |s| s.answer(it.text("id"), Some(&note))),
            _ => self.deny(cx),
        }
    }

    fn approval_answers(&self, approval: &Record, armed: bool, cx: &Context<Self>) -> Div {
        let scopes = record::scopes(approval).into_iter().enumerate().map(|(index, (scope, sentence))| {
            let label = match scope {
                "once" if approval["kind"] == "plan" => t("Go ahead", "开始执行"),
                "once" => t("Allow once", "允许一次"),
                "session" => t("Allow for this session", "本会话内允许"),
                "project" => t("Allow in this project", "本项目内允许"),
                "user" => t("Allow in every workspace", "所有工作区内允许"),
                _ => sentence,
            };
            let allow = button(("allow", index), label).when(scope == "once", |it| it.primary());
            let scope = scope.to_owned();
            allow
                .disabled(!armed || self.incomplete.is_some())
                .on_click(cx.listener(move |this, _, _, cx| this.allow(&scope, cx)))
        });
        let deny = button("deny", t("Deny", "拒绝")).danger().outline().disabled(!armed);
        let note = row().child(rest().child(Input::new(&self.note).small()));
        stack()
            .children(self.grants(&approval["words"], cx))
            .child(row().flex_wrap().children(scopes))
            .child(note.child(deny.on_click(cx.listener(|this, _, _, cx| this.deny(cx)))))
    }

    /// What an answer other than "once" would allow from now on.
    fn grants(&self, words: &Record, cx: &Context<Self>) -> Option<Div> {
        let offered = |field| words[field].as_str().filter(|words| !words.is_empty());
        let offer = |(wider, granted): (bool, &str)| {
            let id = usize::from(wider);
            let radio = offered("wider").map(|_| {
                Radio::new(("grant", id)).small().checked(self.wider == wider).on_click(cx.listener(
                    move |this, _, _, cx| {
                        this.wider = wider;
                        cx.notify();
                    },
                ))
            });
            row().children(radio).child(text::output(("granted", id), granted, cx).p_0().flex_1())
        };
        let offers = [(false, offered("grants")?)].into_iter().chain(offered("wider").map(|it| (true, it)));
        let offers = stack().id("grants").gap_1().max_h_24().overflow_y_scroll().children(offers.map(offer));
        Some(stack().gap_1().child(faint(t("From now on, allow:", "今后允许："), cx)).child(offers))
    }

    fn question_answers(&self, question: &Record, armed: bool, cx: &Context<Self>) -> Div {
        let answering = |answer: Option<&str>| {
            let (id, answer) = (question.text("id").to_owned(), answer.map(str::to_owned));
            act(&self.state, move |state| state.answer(&id, answer.as_deref()))
        };
        // These are no library buttons, because a long choice has to wrap.
        let choices = question.items("choices").iter().enumerate().map(|(index, choice)| {
            let label = question["shown"]["choices"][index].as_str().or(choice.as_str()).unwrap_or_default();
            let frame = div().id(index).px_3().py_1().rounded_md().border_1().border_color(cx.theme().border);
            let frame = frame.cursor_pointer().hover(|it| it.bg(cx.theme().muted));
            frame.child(label.to_owned()).on_click(answering(choice.as_str()))
        });
        let answer = button("answer", t("Answer", "回答")).primary().disabled(!armed || self.note(cx).is_empty());
        let own = row()
            .child(rest().child(Input::new(&self.note).small()))
            .child(answer.on_click(cx.listener(|this, _, _, cx| this.send_note(cx))))
            .child(button("skip", t("Skip", "跳过")).ghost().disabled(!armed).on_click(answering(None)));
        stack().child(stack().id("choices").gap_1().max_h_40().overflow_y_scroll().children(choices)).child(own)
    }
}

fn subject(request: &Record, cx: &App) -> Div {
    if request["type"] == "question" {
        return text::plain("question", request.shown("text"));
    }
    let (words, is_plan) = (&request["words"], request["kind"] == "plan");
    let access = words.items("access").iter().filter_map(|it| it.as_str()).collect::<Vec<_>>().join("\n");
    let given = |(_, words): &(&str, &str)| !words.is_empty();
    let reasons = [("reason", request.shown("reason")), ("risk", words.text("risk"))].into_iter().filter(given);
    let fields = ["path", "url", "command", "text"].into_iter().filter(|field| !(is_plan && *field == "text"));
    let subjects = fields.map(|field| (field, request.shown(field))).chain([("access", access.as_str())]).filter(given);
    let boxed = |it: Div| it.rounded_md().bg(cx.theme().muted);
    stack()
        .children(reasons.map(|(id, words)| text::sentence(id, words, cx)))
        .children(subjects.map(|(id, words)| boxed(text::output(id, words, cx))))
        .when(!request.shown("diff").is_empty(), |it| it.child(boxed(text::diff("diff", request.shown("diff"), cx))))
        .when(is_plan, |it| it.child(text::markdown("plan", request.shown("text"))))
        .when(request["kind"] == "connection", |it| it.child(faint(words.text("place"), cx)))
}

impl Render for Card {
    fn render(&mut self, window: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let Some(request) = &self.request else { return div() };
        let (theme, armed) = (cx.theme(), self.state.read(cx).prompt_is_armed());
        let (name, answers) = match self.approval() {
            Some(approval) => (IconName::ShieldAlert, self.approval_answers(approval, armed, cx)),
            None => (IconName::MessageCircleQuestionMark, self.question_answers(request, armed, cx)),
        };
        let sandbox = request.has("command").then(|| match request.has("sandboxed") {
            true => tag(t("In the sandbox", "在沙箱中"), cx),
            false => tag(t("Outside the sandbox", "在沙箱外"), cx).text_color(theme.warning),
        });
        let head = row()
            .child(icon(name, theme.warning))
            .child(rest().font_semibold().child(request.text("title").to_owned()))
            .children(request.has("childId").then(|| tag(t("From a sub-agent", "来自子智能体"), cx)))
            .children(sandbox);
        let asked = div().id("asked").max_h(window.viewport_size().height * 0.28).overflow_y_scroll();
        let asked = asked.track_scroll(&self.scroll).child(subject(request, cx));
        // Blank lines could pass a long command off as its harmless start.
        let goes_on = self.scroll.max_offset().y + self.scroll.offset().y > px(4.);
        let warnings = [
            goes_on.then(|| t("It goes on. Scroll to read the rest.", "内容未完，请滚动查看。")),
            request
                .has("shown")
                .then(|| t("Hidden characters are spelled out above.", "其中含有隐藏字符，已在上方标出。")),
            self.incomplete.as_deref(),
        ];
        let card = stack().mb_2().p_3().rounded_lg().border_1().border_color(theme.warning);
        card.child(head)
            .child(div().relative().child(asked).vertical_scrollbar(&self.scroll))
            .children(warnings.into_iter().flatten().map(|it| faint(it, cx).text_color(theme.warning)))
            .child(answers)
    }
}
