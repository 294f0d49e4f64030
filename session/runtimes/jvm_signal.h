/* Whether it is safe to send a JVM the SIGQUIT that makes it open its attach socket. One that is
 * not ready dies of the signal, and one that will not listen prints the stacks of its threads. */
#ifndef SESSION_RUNTIMES_JVM_SIGNAL_H
#define SESSION_RUNTIMES_JVM_SIGNAL_H

#include "session/system/process.h"

enum jvm_readiness {
    JVM_READY,
    JVM_HAS_LISTENER, /* safe only if its socket is gone, and not just about to appear */
    JVM_NOT_YET,
    JVM_NEVER,
};

/* Sets `error` unless it is ready. */
enum jvm_readiness jvm_signal_check(const struct process *process, struct error *error);

bool jvm_signal_send(const struct process *process, struct error *error);

#endif
