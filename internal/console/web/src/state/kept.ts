import { signal } from "@preact/signals";
import { storageKey, token } from "./token";

const prefix = storageKey("kept.");
const ownerKey = `${prefix}owner`;

/** Whose typing the tab holds. Only the same person gets it back after a change of token. */
let owner = sessionStorage.getItem(ownerKey);
const values = new Set<{ store(): void; clear(): void }>();

/** A signal for something that a person typed. It survives a reload of the tab. */
export class Kept<T> {
  /** False while the value is too large for the browser's storage, and is in memory only. */
  readonly isStored = signal(true);
  private readonly current;
  private readonly key: string;
  private readonly blank: T;

  constructor(name: string, blank: T) {
    this.key = prefix + name;
    this.blank = blank;
    this.current = signal<T>(JSON.parse(sessionStorage.getItem(this.key) ?? "null") ?? blank);
    values.add(this);
  }

  get value(): T {
    return this.current.value;
  }

  set value(value: T) {
    this.current.value = value;
    this.store();
  }

  clear() {
    this.value = this.blank;
  }

  store() {
    const json = JSON.stringify(this.current.peek());
    sessionStorage.removeItem(this.key);
    try {
      if (token.peek() && json !== JSON.stringify(this.blank)) sessionStorage.setItem(this.key, json);
      this.isStored.value = true;
    } catch {
      this.isStored.value = false;
    }
  }
}

/** Kept values by id. Setting one to undefined removes it. */
export class KeptRecord<T> extends Kept<Record<string, T | undefined>> {
  constructor(name: string) {
    super(name, {});
  }

  get(id: string): T | undefined {
    return Object.hasOwn(this.value, id) ? this.value[id] : undefined;
  }

  set(id: string, value?: T) {
    this.value = { ...this.value, [id]: value };
  }

  get entries(): [string, T][] {
    return Object.entries(this.value).filter((entry): entry is [string, T] => entry[1] !== undefined);
  }
}

/** The names of the values that are in storage. */
export const storedNames = () => Object.keys(sessionStorage).flatMap((key) => (key.startsWith(prefix) ? key.slice(prefix.length) : []));

/** What a sign-out took out of storage. It stays in memory in case the same person signs in again. */
const setAside = new Map<string, string>();

function takeFromStorage() {
  for (const [key, json] of Object.entries(sessionStorage)) {
    if (!key.startsWith(prefix)) continue;
    setAside.set(key, json);
    sessionStorage.removeItem(key);
  }
}

/** Gives the tab to a person. What anybody else typed in it is erased. */
export function keepFor(person: string) {
  if (person === owner) {
    for (const [key, json] of setAside) sessionStorage.setItem(key, json);
    for (const value of values) value.store();
  } else {
    takeFromStorage();
    for (const value of values) value.clear();
  }
  setAside.clear();
  owner = person;
  sessionStorage.setItem(ownerKey, person);
}

token.subscribe((value) => value || takeFromStorage());
