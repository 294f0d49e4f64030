<?php

/* Defines work_0 to work_63, which compute for some milliseconds of CPU time. */

declare(strict_types=1);

require __DIR__ . '/../../php/work.php';

// As strict as any application: it hears even of what @ hides.
set_error_handler(function (int $level, string $message): never {
    throw new ErrorException($message, 0, $level);
});

for ($number = 0; $number < 64; $number++) {
    eval("function work_$number(float \$ms): void { for (\$end = cpuMs() + \$ms; cpuMs() < \$end;) hot(9000); }");
}
