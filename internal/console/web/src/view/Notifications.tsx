import { useSignalEffect } from "@preact/signals";
import { useRef, useState } from "preact/hooks";
import { route } from "../state/route";
import { needingAttention } from "../state/sessions";
import { stateOf } from "./sessionState";

const choiceKey = "steerway.notify";

// Phones show a notification only from a service worker, and the page has none.
const canNotify = isSecureContext && "Notification" in window && !matchMedia("(pointer: coarse)").matches;
const isOn = () => canNotify && localStorage.getItem(choiceKey) === "on" && Notification.permission === "granted";

/** Offers a notification when this tab is hidden and its session comes to need a person, and sends it. */
export function Notifications() {
  const [{ on, refused }, setChoice] = useState({ on: isOn(), refused: false });
  const known = useRef<string | undefined>(undefined);
  useSignalEffect(() => {
    const root = route.value.session.split("~")[0];
    const session = needingAttention.sessions.value.find(({ id }) => id === root);
    const need = session && stateOf(session).name;
    if (session && need !== known.current && document.hidden && isOn()) {
      new Notification(session.title || session.id, { body: need, tag: session.id }).onclick = () => focus();
    }
    known.current = need;
  });
  const choose = async (wanted: boolean) => {
    setChoice({ on: wanted, refused: false });
    const granted = wanted && (await Notification.requestPermission()) === "granted";
    localStorage.setItem(choiceKey, granted ? "on" : "off");
    setChoice({ on: granted, refused: wanted && !granted });
  };
  return canNotify ? (
    <div class="notify">
      <label class="check" title="When this tab is hidden and its session needs you">
        <input type="checkbox" checked={on} onChange={(e) => choose(e.currentTarget.checked)} /> Notify me when needed
      </label>
      {refused && <p class="warning">The browser blocks notifications from this site.</p>}
    </div>
  ) : null;
}
