use crate::look::{BORDER, act, button, chosen, link, primary, rest, row, small, stack};
use crate::shell::Shell;
use gpui::{App, Div, prelude::*, rgb};
use yuuki_core::app_state::AppState;
use yuuki_core::wording::{Tone, printable};

const MODES: [(&str, &str); 4] = [("plan", "Plan"), ("ask", "Ask"), ("auto", "Auto"), ("full", "Full")];

impl Shell {
    pub fn composer(&self, cx: &App) -> Div {
        let app_state = self.app_state.read(cx);
        let modes = MODES.map(|(mode, label)| {
            let choice = link(mode, label).px_2().when(app_state.mode() == Some(mode), chosen);
            choice.on_click(act(&self.app_state, move |app_state| app_state.choose_mode(mode)))
        });
        let dictating = app_state.dictation.as_ref().map(|dictation| {
            let cancel = link("cancel", "Cancel").on_click(act(&self.app_state, AppState::cancel_dictation));
            row().child(rest().child(small(Tone::Wary, printable(&dictation.label())))).child(cancel)
        });
        let dictate = app_state.client.offers("speech.start").then(|| {
            let label = if dictating.is_some() { "Finish dictation" } else { "Dictate" };
            button("dictate", label)
                .when(dictating.is_some(), chosen)
                .on_click(act(&self.app_state, AppState::toggle_dictation))
        });
        let send =
            |label, queue| button(label, label).on_click(act(&self.app_state, move |app_state| app_state.send(queue)));
        let actions = match app_state.active_run() {
            None => vec![primary(send("Send", false))],
            Some(run) => {
                let label = if run["status"] == "cancelling" { "Stopping…" } else { "Stop" };
                let stop = button("stop", label).on_click(act(&self.app_state, AppState::stop));
                vec![send("Queue", true), send("Steer", false), stop.text_color(crate::look::colour(Tone::Bad))]
            }
        };
        let controls = row().child(row().gap_0().children(modes)).child(rest()).children(dictate).children(actions);
        let frame = stack().p_3().rounded_lg().border_1().border_color(rgb(BORDER));
        frame.child(self.draft.clone()).children(dictating).child(controls)
    }
}
