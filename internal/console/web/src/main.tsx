import { render } from "preact";
import { App } from "./view/App";
import { guardClicks } from "./view/clicks";
import "./style/base.css";
import "./style/layout.css";
import "./style/picture.css";
import "./style/thread.css";
import "./style/history.css";
import "./style/cards.css";
import "./style/composer.css";
import "./style/pending.css";
import "./style/questions.css";
import "./style/sessions.css";
import "./style/dialog.css";
import "./style/reading.css";

guardClicks();
const root = document.getElementById("app");
if (root) render(<App />, root);
