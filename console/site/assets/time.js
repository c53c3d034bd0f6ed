// Restates times in the reader's own zone, and counts down to expiries.
const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const formats = {
  today: new Intl.DateTimeFormat(undefined, clock),
  brief: new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", ...clock, second: undefined }),
  full: new Intl.DateTimeFormat(undefined, { year: "numeric", month: "short", day: "numeric", ...clock, timeZoneName: "short" }),
};

function remaining(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${minutes}:${String(seconds % 60).padStart(2, "0")} left`;
}

export function showTimes() {
  for (const element of document.querySelectorAll("time:not([title]), time.countdown")) {
    const time = new Date(element.dateTime);
    element.title = formats.full.format(time);
    if (element.matches(".countdown")) {
      const seconds = Math.max(0, Math.round((time - Date.now()) / 1000));
      element.textContent = remaining(seconds);
      element.classList.toggle("soon", seconds < 60);
    } else {
      const today = time.toDateString() === new Date().toDateString();
      element.textContent = formats[element.matches(".full") ? "full" : today ? "today" : "brief"].format(time);
    }
  }
}
