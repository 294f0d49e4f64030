<?php

/* For auto_prepend_file: makes each request a transaction, with no change to the application. */

declare(strict_types=1);

require_once __DIR__ . '/load.php';

Flametap\Flametap::request();
