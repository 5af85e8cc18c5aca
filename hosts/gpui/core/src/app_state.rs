//! All that the window shows. `actions` is what the user can do to it, and `news` what the runtime does.

mod actions;
mod news;

use crate::client::Client;
use crate::dictation::Dictation;
use crate::editor::Editor;
use crate::link::Events;
use crate::record::{Fields, Record};
use crate::transcript::Transcript;
use std::collections::{HashMap, HashSet};
use std::process::Command;
use std::time::{Duration, Instant};

/// Stands for the session that the next prompt will create.
pub const UNBORN: &str = "";
/// So that a click or a key that was already on its way answers nothing.
const ARMING: Duration = Duration::from_millis(500);

/// What to do with a command's answer.
pub enum Then {
    Nothing,
    List { query: String },
    Begin { text: String },
    ReturnOnFailure { session: String, text: String },
    Dictate(u64),
    ShowUpdate,
}

pub struct AppState {
    pub client: Client<Then>,
    pub search: Editor,
    /// A denial's note, or an answer to a question.
    pub reply: Editor,
    pub banner: Option<String>,
    pub dictation: Option<Dictation>,
    current: String,
    drafts: HashMap<String, Editor>,
    transcripts: HashMap<String, Transcript>,
    found: Option<Vec<String>>,
    next_page: Option<String>,
    next_workspace: Option<String>,
    next_mode: Option<String>,
    /// The runs and steers whose text has gone back to a draft.
    returned: HashSet<String>,
    creating: bool,
    dictations: u64,
    prompt_shown: Option<(String, Instant)>,
}

impl AppState {
    /// Pass each of the events to `handle`.
    pub fn start(command: Command) -> (Self, Events) {
        let (client, events) = Client::start(command);
        let app_state = Self {
            client,
            search: Editor::default(),
            reply: Editor::default(),
            banner: None,
            dictation: None,
            current: UNBORN.into(),
            drafts: HashMap::new(),
            transcripts: HashMap::new(),
            found: None,
            next_page: None,
            next_workspace: None,
            next_mode: None,
            returned: HashSet::new(),
            creating: false,
            dictations: 0,
            prompt_shown: None,
        };
        (app_state, events)
    }

    pub fn current(&self) -> &str {
        &self.current
    }

    pub fn session(&self) -> Option<&Record> {
        self.client.view.get(&self.current)
    }

    /// Those that fit the search, if there is one.
    pub fn sessions(&self) -> Vec<&Record> {
        match &self.found {
            Some(ids) => ids.iter().filter_map(|id| self.client.view.get(id)).collect(),
            None => self.client.view.sessions(),
        }
    }

    pub fn has_more_sessions(&self) -> bool {
        self.next_page.is_some()
    }

    /// None while a new session would take the runtime's directory.
    pub fn workspace(&self) -> Option<&str> {
        self.session().map(|session| session.text("workspace")).or(self.next_workspace.as_deref())
    }

    /// None while a new session would take the settings' mode.
    pub fn mode(&self) -> Option<&str> {
        self.session().map(|session| session.text("mode")).or(self.next_mode.as_deref())
    }

    pub fn draft(&mut self) -> &mut Editor {
        self.drafts.entry(self.current.clone()).or_default()
    }

    pub fn transcript(&self) -> Option<&Transcript> {
        self.transcripts.get(&self.current)
    }

    pub fn transcript_mut(&mut self) -> Option<&mut Transcript> {
        self.transcripts.get_mut(&self.current)
    }

    pub fn active_run(&self) -> Option<&Record> {
        self.client.view.get(self.transcript()?.active_run()?)
    }

    /// The approval or question that waits for the user.
    pub fn prompt(&self) -> Option<&Record> {
        self.client.view.get(self.transcript()?.prompt()?)
    }

    pub fn prompt_is_armed(&self) -> bool {
        self.prompt_shown.as_ref().is_some_and(|(_, since)| since.elapsed() >= ARMING)
    }

    fn note_prompt(&mut self) {
        let id = self.transcript().and_then(Transcript::prompt);
        if id != self.prompt_shown.as_ref().map(|(shown, _)| shown.as_str()) {
            self.prompt_shown = id.map(|id| (id.into(), Instant::now()));
        }
    }

    fn add_to_draft(&mut self, session: &str, separator: &str, text: &str) {
        self.drafts.entry(session.into()).or_default().append(separator, text);
    }
}
