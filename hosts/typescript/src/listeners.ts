export type Unsubscribe = () => void;

export class Listeners<Event = void> {
  readonly #all = new Set<(event: Event) => void>();

  get empty(): boolean {
    return this.#all.size === 0;
  }

  add(listener: (event: Event) => void): Unsubscribe {
    const own = (event: Event) => listener(event);
    this.#all.add(own);
    return () => void this.#all.delete(own);
  }

  tell(event: Event): void {
    for (const listener of [...this.#all]) {
      try {
        listener(event);
      } catch (error) {
        // Thrown here, it would cost the view the lines that follow.
        queueMicrotask(() => {
          throw error;
        });
      }
    }
  }
}

export class KeyedListeners {
  readonly #byKey = new Map<string, Listeners>();

  add(key: string, listener: () => void): Unsubscribe {
    const listeners = this.#byKey.get(key) ?? new Listeners();
    this.#byKey.set(key, listeners);
    const remove = listeners.add(listener);
    return () => {
      remove();
      if (listeners.empty && this.#byKey.get(key) === listeners) this.#byKey.delete(key);
    };
  }

  tell(key: string): void {
    this.#byKey.get(key)?.tell();
  }
}
