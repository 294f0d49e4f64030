;;;; Prints where one job spent its time: sbcl --script example.lisp

(eval-when (:compile-toplevel :execute)
  (load (merge-pathnames "flametap.lisp" (or *compile-file-truename* *load-truename*))))

(defun fibonacci (n)
  (if (< n 2) n (+ (fibonacci (- n 1)) (fibonacci (- n 2)))))

(load (merge-pathnames "perf-map.lisp" *load-truename*))
(flametap:start :service "numbers" :labels '(("zone" . "a")))

(multiple-value-bind (octets message)
    (flametap:with-profile ("job" :format "folded")
      (flametap:set-tag "tenant" "a")
      (flametap:set-name (format nil "job ~d" (fibonacci 35)))
      (flametap:with-span ("cool down")
        (flametap:leave)
        (sleep 0.05)))
  (unless octets
    (format *error-output* "no profile: ~a~%" message)
    (sb-ext:exit :code 1))
  (write-string (sb-ext:octets-to-string octets :external-format :utf-8)))
