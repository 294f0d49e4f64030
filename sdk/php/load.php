<?php

/*
 * Loads the classes where Composer does not. All at once, so that the application's own copy of
 * another version cannot be mixed in.
 */

declare(strict_types=1);

if (!class_exists(Flametap\Flametap::class, false)) {
    require_once __DIR__ . '/src/Block.php';
    require_once __DIR__ . '/src/Client.php';
    require_once __DIR__ . '/src/Connection.php';
    require_once __DIR__ . '/src/Finder.php';
    require_once __DIR__ . '/src/Flametap.php';
    require_once __DIR__ . '/src/Helper.php';
    require_once __DIR__ . '/src/Link.php';
    require_once __DIR__ . '/src/Marks.php';
    require_once __DIR__ . '/src/NoProfile.php';
    require_once __DIR__ . '/src/Profile.php';
    require_once __DIR__ . '/src/Quiet.php';
    require_once __DIR__ . '/src/Request.php';
    require_once __DIR__ . '/src/Sampler.php';
    require_once __DIR__ . '/src/Span.php';
    require_once __DIR__ . '/src/Stack.php';
    require_once __DIR__ . '/src/System.php';
    require_once __DIR__ . '/src/Timer.php';
    require_once __DIR__ . '/src/Wire.php';
}
