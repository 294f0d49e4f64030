// The viewer. wire/ talks to the bridge, model/ turns its answers into numbers, and ui/ draws them.

import { App } from "./app.js";
import { Functions } from "./ui/functions.js";
import { Header } from "./ui/header.js";
import { listenToKeys } from "./ui/keys.js";
import { Notices } from "./ui/notices.js";
import { Plan } from "./ui/plan.js";
import { RequestChart } from "./ui/request.js";
import { Split } from "./ui/split.js";
import { Stage } from "./ui/stage.js";
import { Timeline } from "./ui/timeline.js";
import { Transactions } from "./ui/transactions.js";

export const app = new App();

const stage = new Stage(app);
app.views.push(
  new Header(app),
  new Notices(app),
  new Plan(app),
  new Split(app),
  new RequestChart(app),
  stage,
  new Timeline(app),
  new Functions(app),
  new Transactions(app),
);
listenToKeys(app, stage);
