import { render } from "preact";
import { App } from "./view/App";
import "./style/base.css";
import "./style/layout.css";
import "./style/picture.css";
import "./style/thread.css";
import "./style/history.css";
import "./style/cards.css";
import "./style/composer.css";

const root = document.getElementById("app");
if (root) render(<App />, root);
