import { useRead } from "../api/reading";
import { Loaded } from "../ui/Loaded";
import { Routes } from "./Routes";
import { Shell } from "./Shell";
import { VIEWER, ViewerContext } from "./viewer";

export function App() {
  return (
    <Loaded read={useRead(VIEWER, {}, { isShell: true })}>
      {({ viewer }) => (
        <ViewerContext value={viewer}>
          <Shell>
            <Routes />
          </Shell>
        </ViewerContext>
      )}
    </Loaded>
  );
}
