/* The sample service that `flametap demo` profiles where there is no .NET. */
#ifndef BRIDGE_COMMANDS_DEMO_SERVICE_H
#define BRIDGE_COMMANDS_DEMO_SERVICE_H

/* Works at about half a core until its parent ends. Returns the exit status. */
int demo_service_main(void);

#endif
