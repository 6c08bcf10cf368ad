#include "capture/signals.h"

#include "base/file.h"

#include <sys/signalfd.h>
#include <unistd.h>

struct error *signals_catch(struct signals *signals)
{
	static const int wanted[] = { SIGINT,  SIGTERM, SIGHUP,	 SIGQUIT,
				      SIGUSR1, SIGUSR2, SIGTSTP, SIGCHLD };
	sigset_t set;

	/* A failed write is to be an error; and with SIGCHLD ignored there would be no status. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);

	sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(wanted); i++) {
		struct sigaction current;

		/* Under nohup, a hangup must not end the recording. */
		sigaction(wanted[i], NULL, &current);
		if (wanted[i] != SIGHUP || current.sa_handler != SIG_IGN)
			sigaddset(&set, wanted[i]);
	}
	signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals->fd < 0)
		return error_from_errno("cannot watch for signals");
	sigprocmask(SIG_BLOCK, &set, &signals->old_mask);
	return NULL;
}

void signals_release(struct signals *signals)
{
	if (signals->fd < 0)
		return;
	signals_take(signals, 0);
	file_close_at(&signals->fd);
	sigprocmask(SIG_SETMASK, &signals->old_mask, NULL);
}

struct signal_news signals_take(const struct signals *signals, pid_t child)
{
	struct signal_news news = { 0 };
	struct signalfd_siginfo info;

	while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;

		/* The terminal signals the whole group; but on a hangup, only the session's leader.
		 */
		bool child_has_it =
			(pid_t)info.ssi_pid == child ||
			(info.ssi_code == SI_KERNEL && (number != SIGHUP || getsid(0) != getpid()));

		if (number == SIGCHLD) {
			news.child_changed = true;
			continue;
		}
		if (number == SIGTSTP)
			news.suspended = true;
		else if (number != SIGUSR1 && number != SIGUSR2)
			news.asked_to_stop = true;
		if (child && !child_has_it)
			kill(child, number);
	}
	return news;
}

void signals_suspend(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGTSTP);
	raise(SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}
