use crate::record::Fields;
use serde_json::Value;

/// A dictation under way.
pub struct Dictation {
    /// The session whose draft gets the transcript.
    pub(crate) session: String,
    /// Tells this one's `speech.start` from that of one that was cancelled.
    pub(crate) number: u64,
    pub(crate) id: Option<String>,
    state: String,
    detail: String,
}

impl Dictation {
    pub(crate) fn new(session: String, number: u64) -> Self {
        Self { session, number, id: None, state: "starting".into(), detail: String::new() }
    }

    pub fn is_recording(&self) -> bool {
        self.state == "recording"
    }

    pub fn label(&self) -> String {
        let state = match self.state.as_str() {
            "recording" => "Listening…",
            "loading" => "Loading the speech model…",
            "transcribing" => "Transcribing…",
            _ => "Starting…",
        };
        format!("{state} {}", self.detail).trim_end().into()
    }

    pub(crate) fn update(&mut self, event: &Value) {
        if let Some(state) = event["state"].as_str() {
            self.state = state.into();
        }
        if !event.text("text").is_empty() {
            self.detail = event.text("text").into();
        }
    }
}
