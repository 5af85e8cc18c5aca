//! Colours, fonts and the small parts that every pane uses.

use gpui::{
    App, ClickEvent, Div, ElementId, Entity, Global, HighlightStyle, SharedString, Stateful, StyledText, Window, div,
    prelude::*, px, rgb,
};
use yuuki_core::app_state::AppState;
use yuuki_core::wording::{Line, Tone};

pub const PAPER: u32 = 0xffffff;
pub const PANEL: u32 = 0xf6f6f4;
pub const SHADE: u32 = 0xe9e9e5;
pub const BORDER: u32 = 0xdcdcd7;
pub const INK: u32 = 0x1f2023;
pub const QUIET: u32 = 0x686a70;
pub const ACCENT: u32 = 0x3556c9;
pub const TINT: u32 = 0xedf1fd;
pub const SELECTED: u32 = 0xc9d6fa;
pub const CAUTION: u32 = 0xfff8e6;

pub struct Fonts {
    pub text: SharedString,
    pub code: SharedString,
}

impl Global for Fonts {}

pub fn choose_fonts(cx: &mut App) {
    let installed = cx.text_system().all_font_names();
    let first = |names: &[&'static str]| {
        let found = names.iter().copied().find(|name| installed.iter().any(|it| it == name));
        found.unwrap_or(".SystemUIFont").into()
    };
    let text: &[_] = if cfg!(target_os = "macos") { &[] } else { &["Inter", "Noto Sans", "DejaVu Sans"] };
    // Code fonts without ligatures, so that a command reads character by character.
    cx.set_global(Fonts { text: first(text), code: first(&["Menlo", "JetBrains Mono NL", "DejaVu Sans Mono"]) });
}

pub fn colour(tone: Tone) -> gpui::Rgba {
    rgb(match tone {
        Tone::Plain => INK,
        Tone::Quiet => QUIET,
        Tone::Good => 0x1a7340,
        Tone::Bad => 0xb92d2d,
        Tone::Wary => 0x935f00,
    })
}

pub fn row() -> Div {
    div().flex().items_center().gap_2()
}

pub fn stack() -> Div {
    div().flex().flex_col().gap_2()
}

/// Takes the rest of a row, and wraps its text.
pub fn rest() -> Div {
    div().flex_1().min_w_0()
}

/// The centred column that the conversation is read in.
pub fn column(content: impl IntoElement) -> Div {
    div().w_full().child(div().mx_auto().max_w(px(820.)).px_6().child(content))
}

pub fn small(tone: Tone, text: impl Into<SharedString>) -> Div {
    div().text_size(px(12.5)).text_color(colour(tone)).child(text.into())
}

pub fn code(cx: &App) -> Div {
    div().font_family(cx.global::<Fonts>().code.clone()).text_size(px(12.5)).line_height(px(19.))
}

pub fn listing(lines: &[Line], cx: &App) -> Div {
    let (mut text, mut tones) = (String::new(), Vec::new());
    for (tone, line) in lines {
        tones.push((text.len()..text.len() + line.len(), HighlightStyle::color(colour(*tone).into())));
        text.push_str(line);
        text.push('\n');
    }
    text.pop();
    code(cx).child(StyledText::new(text).with_highlights(tones))
}

fn control(id: impl Into<ElementId>, label: impl Into<SharedString>) -> Stateful<Div> {
    div().id(id).flex_none().rounded_md().text_size(px(12.5)).cursor_pointer().child(label.into())
}

pub fn link(id: impl Into<ElementId>, label: impl Into<SharedString>) -> Stateful<Div> {
    control(id, label).text_color(rgb(QUIET)).hover(|style| style.text_color(rgb(ACCENT)))
}

pub fn button(id: impl Into<ElementId>, label: impl Into<SharedString>) -> Stateful<Div> {
    let framed = control(id, label).px_3().py(px(3.)).border_1().border_color(rgb(BORDER)).bg(rgb(PAPER));
    framed.hover(|style| style.border_color(rgb(ACCENT)))
}

pub fn primary(button: Stateful<Div>) -> Stateful<Div> {
    button.bg(rgb(ACCENT)).border_color(rgb(ACCENT)).text_color(rgb(PAPER))
}

pub fn chosen(button: Stateful<Div>) -> Stateful<Div> {
    button.bg(rgb(TINT)).border_color(rgb(SELECTED)).text_color(rgb(ACCENT))
}

pub fn change<R>(app_state: &Entity<AppState>, cx: &mut App, action: impl FnOnce(&mut AppState) -> R) -> R {
    app_state.update(cx, |app_state, cx| {
        cx.notify();
        action(app_state)
    })
}

/// A click that acts on the app's state.
pub fn act<F: Fn(&mut AppState) + 'static>(
    app_state: &Entity<AppState>,
    action: F,
) -> impl Fn(&ClickEvent, &mut Window, &mut App) + use<F> {
    let app_state = app_state.clone();
    move |_, _, cx| change(&app_state, cx, &action)
}
