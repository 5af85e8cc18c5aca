"""Somebody at the keyboard. Keys come in bursts, as from a real terminal; the pilot would wait after each."""

import asyncio
import time

from textual import events

from tests.support import PATIENCE


class User:
    def __init__(self, pilot):
        self.pilot, self.ui = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text.rstrip() for strip in self.ui.screen._compositor.render_strips())

    @property
    def draft(self):
        return self.ui.composer.text

    def press(self, *keys):
        for key in keys:
            self.ui.post_message(events.Key(key, None))

    def type(self, text):
        for character in text:
            self.ui.post_message(events.Key(character, character))

    def submit(self, text):
        self.type(text)
        self.press("enter")

    def paste(self, text):
        self.ui.post_message(events.Paste(text))

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE - 10
        while not condition():
            assert time.monotonic() < deadline, f"waited in vain at:\n{self.screen}"
            await asyncio.sleep(0.02)

    async def sees(self, *texts, without=()):
        def shown():
            screen = self.screen
            return all(text in screen for text in texts) and not any(text in screen for text in without)

        await self.until(shown)
        return self.screen

    async def breathe(self):
        """Let the UI take the events that are already in its feed."""
        for _ in range(3):
            await asyncio.sleep(0)
