use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};
use tempfile::TempDir;
use yuuki_core::record::{Fields, Record};
use yuuki_core::{app_state::AppState, link::Events};

const PATIENCE: Duration = Duration::from_secs(60);

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..")
}

pub struct Host {
    pub app_state: AppState,
    events: Events,
}

impl Host {
    pub fn start(command: Command) -> Self {
        let (app_state, events) = AppState::start(command);
        Self { app_state, events }
    }

    #[track_caller]
    pub fn until(&mut self, holds: impl Fn(&mut AppState) -> bool) {
        let start = Instant::now();
        while !holds(&mut self.app_state) {
            assert!(start.elapsed() < PATIENCE, "{:?} {:#?}", self.app_state.banner, self.records());
            match self.events.try_recv() {
                Ok(event) => self.app_state.handle(event),
                Err(_) => thread::sleep(Duration::from_millis(5)),
            }
        }
    }

    #[track_caller]
    pub fn sees(&mut self, kind: &str, field: &str, value: &str) {
        let fits = |record: &&Record| record["type"] == kind && record.text(field) == value;
        self.until(|app_state| app_state.client.view.records(app_state.current()).iter().any(fits));
    }

    pub fn records(&self) -> Vec<Record> {
        self.app_state.client.view.records(self.app_state.current()).into_iter().cloned().collect()
    }

    pub fn row_types(&self) -> Vec<&str> {
        let transcript = self.app_state.transcript().unwrap();
        let rows = (0..transcript.count()).map(|index| self.app_state.client.view.get(transcript.row(index).unwrap()));
        rows.map(|record| record.unwrap().text("type")).collect()
    }

    pub fn submit(&mut self, text: &str, queue: bool) {
        self.app_state.draft().replace(None, text);
        self.app_state.send(queue);
    }
}

/// A home and a workspace whose model and speech helper are scripted.
pub struct Scratch {
    root: TempDir,
    model: Child,
}

impl Scratch {
    pub fn new() -> Self {
        let support = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/support");
        let mut python = Command::new(checkout().join(".venv/bin/python"));
        python.arg(support.join("model.py")).env("PYTHONPATH", checkout());
        let mut model = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(model.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let scratch = Self { root: TempDir::new().unwrap(), model };
        for folder in ["home", "workspace"] {
            fs::create_dir(scratch.path(folder)).unwrap();
        }
        let (manifest, helper) = (scratch.path("manifest.json"), support.join("speech.sh"));
        let settings = format!(
            "model = 'mock/scripted'\nmode = 'ask'\nupdate_manifest = {manifest:?}\n\
             [speech]\nhelper = ['sh', {helper:?}]\n[providers.mock]\nwire = 'openai-chat'\nbase_url = '{url}'\n"
        );
        fs::write(scratch.path("home/config.toml"), settings).unwrap();
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn host(&self) -> Host {
        let mut command = Command::new(checkout().join(".venv/bin/yuuki"));
        // Built from nothing, so that no key or proxy of whoever runs the tests gets in.
        command.arg("serve").current_dir(self.path("workspace")).env_clear();
        command.env("PATH", env::var_os("PATH").unwrap()).env("LANG", "C.UTF-8");
        command.env("HOME", self.path("home")).env("YUUKI_HOME", self.path("home"));
        command.env("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring");
        Host::start(command)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.model.wait().ok();
    }
}
