import type { components, paths } from "./openapi.js";

type Schemas = components["schemas"];

export type Answer = Schemas["AnswerInput"];
export type Edit = Omit<Schemas["EditInput"], "mode"> & { mode?: Mode };
export type Effect = NonNullable<Schemas["Call"]["effect"]>;
export type Entry = Schemas["Entry"];
export type Grant = Schemas["Grant"];
export type Message = Omit<Schemas["MessageInput"], "mode"> & { mode?: Mode | "interrupt" };
export type Mode = Receipt["mode"];
export type Problem = Schemas["Problem"];
export type Question = Schemas["Question"];
export type Receipt = Schemas["Receipt"];
export type Report = Schemas["Report"];
export type SessionEvent = Schemas["Event"];
export type SessionInfo = Schemas["Session"];
export type SessionPage = Schemas["SessionPage"];
export type SessionQuery = NonNullable<paths["/v1/sessions"]["get"]["parameters"]["query"]>;
export type Settings = Schemas["SettingsInput"];
export type Stop = Omit<Schemas["StopInput"], "message"> & { message?: Message };
export type Token = Schemas["Token"];
export type TokenRequest = Omit<Schemas["TokenRequestInput"], "scopes"> & { scopes: Grant["scopes"] };
export type ToolCall = Schemas["Call"];
export type Transcript = Schemas["Transcript"];
export type TurnInfo = Schemas["Turn"];
