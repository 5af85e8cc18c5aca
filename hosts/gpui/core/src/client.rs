//! A connection that outlasts any one runtime process.

use crate::link::{Event, Events, Link, Sink};
use crate::record::{Fields, Record};
use crate::view::View;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{mem, thread};

const RETRY_DELAYS_MS: [u64; 6] = [100, 250, 500, 1000, 2000, 4000];
/// A link that lasted this long earns the next loss all the retries again.
const STEADY: Duration = Duration::from_secs(5);
/// A command that kills the runtime must not do so for ever.
const MAX_SENDS: u8 = 3;
const INPUT_LINE_BYTES: usize = 32 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    Connecting,
    Connected,
    Restarting(String),
    Down(String),
}

/// What the client has to tell. `T` is the tag that a request was made with.
pub enum News<T> {
    Connected,
    Lost(String),
    Changed { id: String, was: Option<Record> },
    Forgotten(String),
    Answer(T, Result<Value, String>),
    Trouble(String),
    Other(Value),
}

enum Purpose<T> {
    Greeting,
    Opening(String),
    Caller(T),
}

struct Request<T> {
    command: Value,
    purpose: Purpose<T>,
    sends: u8,
}

pub struct Client<T> {
    pub view: View,
    status: Status,
    capabilities: Vec<Value>,
    command: Command,
    sink: Sink,
    link: Option<Link>,
    last_id: u64,
    unanswered: BTreeMap<u64, Request<T>>,
    held: Vec<Request<T>>,
    news: Vec<News<T>>,
    /// None until a link has worked: a wrong command should fail at once.
    retries: Option<usize>,
    connected_at: Option<Instant>,
}

impl<T> Client<T> {
    /// Pass each of the events to `handle`.
    pub fn start(command: Command) -> (Self, Events) {
        let (sink, events) = async_channel::unbounded();
        let mut client = Self {
            view: View::default(),
            status: Status::Connecting,
            capabilities: Vec::new(),
            command,
            sink,
            link: None,
            last_id: 0,
            unanswered: BTreeMap::new(),
            held: Vec::new(),
            news: Vec::new(),
            retries: None,
            connected_at: None,
        };
        client.connect();
        (client, events)
    }

    pub fn status(&self) -> &Status {
        &self.status
    }

    pub fn pid(&self) -> Option<u32> {
        self.link.as_ref().map(|link| link.pid)
    }

    pub fn offers(&self, op: &str) -> bool {
        self.capabilities.iter().any(|offered| offered == op)
    }

    /// Held while the runtime starts. It always gets one `News::Answer`.
    pub fn request(&mut self, mut command: Value, tag: T) {
        if matches!(command.text("op"), "session.new" | "run.start") {
            let random = || RandomState::new().hash_one(self.last_id);
            command["key"] = format!("{:x}-{:x}", random(), random()).into();
        }
        // The runtime's own refusal has no id, so this command would wait for ever.
        if command.to_string().len() + 32 > INPUT_LINE_BYTES {
            return self.refuse(tag, "The input is larger than 32 MiB.".into());
        }
        match &self.status {
            Status::Down(cause) => self.refuse(tag, cause.clone()),
            Status::Connected => self.transmit(Request { command, purpose: Purpose::Caller(tag), sends: 0 }),
            _ => self.held.push(Request { command, purpose: Purpose::Caller(tag), sends: 0 }),
        }
    }

    /// Catches up with a session and follows it from then on, also into a new runtime.
    pub fn open(&mut self, session: &str) {
        self.view.opening(session);
        if self.status == Status::Connected {
            let command = json!({"op": "session.open", "sessionId": session, "after": self.view.cursor(session)});
            self.transmit(Request { command, purpose: Purpose::Opening(session.into()), sends: 0 });
        }
    }

    /// Tries again after giving up.
    pub fn restart(&mut self) {
        if matches!(self.status, Status::Down(_)) {
            self.status = Status::Connecting;
            self.connect();
        }
    }

    /// Cancels a child runtime's runs, and waits briefly for its exit.
    pub fn close(&mut self) {
        self.sink.close();
        self.link = None;
    }

    pub fn handle(&mut self, event: Event) -> Vec<News<T>> {
        match event {
            _ if self.sink.is_closed() => {}
            Event::Lines(lines) => lines.into_iter().for_each(|line| self.receive(line)),
            Event::Ended(cause) => self.lose(cause),
            Event::RetryDue => self.connect(),
        }
        mem::take(&mut self.news)
    }

    fn refuse(&mut self, tag: T, message: String) {
        self.news.push(News::Answer(tag, Err(message)));
        // Only an event makes the owner collect the news.
        self.sink.try_send(Event::Lines(Vec::new())).ok();
    }

    fn connect(&mut self) {
        match Link::start(&mut self.command, self.sink.clone()) {
            Ok(link) => {
                self.link = Some(link);
                let command = json!({"op": "bootstrap", "protocol": 1, "client": "yuuki-gpui"});
                self.transmit(Request { command, purpose: Purpose::Greeting, sends: 0 });
            }
            Err(error) => {
                let cause = format!("{} cannot be started: {error}.", self.command.get_program().display());
                self.sink.try_send(Event::Ended(cause)).ok();
            }
        }
    }

    fn transmit(&mut self, mut request: Request<T>) {
        self.last_id += 1;
        request.command["id"] = self.last_id.into();
        request.sends += 1;
        if let Some(link) = &self.link {
            link.send(&request.command);
        }
        self.unanswered.insert(self.last_id, request);
    }

    fn receive(&mut self, line: Value) {
        match line.text("type") {
            _ if line.has("seq") => {
                let id = line.text("id").to_owned();
                let was = self.view.apply(line);
                self.news.push(News::Changed { id, was });
            }
            "delta" => drop(self.view.apply(line)),
            "reply" | "error" => match self.unanswered.remove(&line.number("id")) {
                Some(request) => self.settle(request.purpose, line),
                None if line.has("message") => self.news.push(News::Trouble(line.text("message").into())),
                None => {}
            },
            _ => self.news.push(News::Other(line)),
        }
    }

    fn settle(&mut self, purpose: Purpose<T>, mut line: Value) {
        let answer = if line["type"] == "reply" { Ok(line["result"].take()) } else { Err(line.text("message").into()) };
        match (purpose, answer) {
            (Purpose::Caller(tag), answer) => self.news.push(News::Answer(tag, answer)),
            (Purpose::Greeting, Ok(greeting)) => self.resume(&greeting),
            (Purpose::Greeting, Err(message)) => {
                self.news.push(News::Trouble(message));
                self.link = None;
            }
            (Purpose::Opening(session), Ok(opened)) => {
                self.view.opened(&session, opened.number("seq"));
                if opened["live"] == false {
                    let message = "Another process is running this session. Select it again to see what is new.";
                    self.news.push(News::Trouble(message.into()));
                }
            }
            (Purpose::Opening(session), Err(message)) => {
                if matches!(line.text("code"), "bad_cursor" | "not_found") {
                    self.view.forget(&session);
                    self.news.push(News::Forgotten(session.clone()));
                }
                // The store is older than the view, as after a backup was restored.
                if line["code"] == "bad_cursor" { self.open(&session) } else { self.news.push(News::Trouble(message)) }
            }
        }
    }

    fn resume(&mut self, greeting: &Value) {
        self.capabilities = greeting.items("capabilities").to_vec();
        self.status = Status::Connected;
        self.connected_at = Some(Instant::now());
        self.retries.get_or_insert(0);
        for session in self.view.followed() {
            self.open(&session);
        }
        for request in mem::take(&mut self.held) {
            self.transmit(request);
        }
        self.news.push(News::Connected);
    }

    fn lose(&mut self, cause: String) {
        self.link = None;
        if self.connected_at.take().is_some_and(|since| since.elapsed() >= STEADY) {
            self.retries = Some(0);
        }
        let delay = self.retries.and_then(|used| RETRY_DELAYS_MS.get(used).copied());
        self.retries = self.retries.map(|used| used + 1);
        self.news.push(News::Lost(cause.clone()));
        for request in mem::take(&mut self.unanswered).into_values().chain(mem::take(&mut self.held)) {
            let repeatable = request.sends == 0 || (request.command.has("key") && request.sends < MAX_SENDS);
            if delay.is_some() && repeatable {
                self.held.push(request);
            } else if let Purpose::Caller(tag) = request.purpose {
                let doubt = if request.sends > 0 { " The last command may or may not have taken effect." } else { "" };
                self.news.push(News::Answer(tag, Err(format!("{cause}{doubt}"))));
            }
        }
        let Some(delay) = delay else { return self.status = Status::Down(cause) };
        self.status = Status::Restarting(cause);
        let sink = self.sink.clone();
        thread::spawn(move || {
            thread::sleep(Duration::from_millis(delay));
            sink.try_send(Event::RetryDue).ok();
        });
    }
}
