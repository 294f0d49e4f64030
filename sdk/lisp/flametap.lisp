;;;; Transactions and their profiles for SBCL, through libflametap.
;;;; Load perf-map.lisp too, or Lisp functions have no names in the profiles.

(defpackage #:flametap
  (:use #:common-lisp #:sb-alien)
  (:export #:start #:stop #:wait #:begin #:end #:set-name #:set-tag #:enter #:leave #:span-id
           #:with-span #:profile #:with-profile #:demand #:*span*))

(in-package #:flametap)

(defvar *span* nil
  "The span of the innermost WITH-SPAN.")

(defparameter *utf-8* '(:utf-8 :replacement #\?))

(defconstant +span-size+ 40)
(defconstant +span-id-offset+ 16)

(define-alien-type text (c-string :external-format :utf-8))

;;; Each ends at the last field that is used here, which its size tells the library.
(define-alien-type options
    (struct nil (size size-t) (service (* char)) (labels (* (* char)))))
(define-alien-type span-options
    (struct nil (size size-t) (parent system-area-pointer) (trace-id (* char)) (span-id (* char))
            (tags (* (* char))) (flags (array (unsigned 8) 8))))
(define-alien-type request
    (struct nil (size size-t) (format (* char)) (options (* (* char))) (kind unsigned)
            (timeout-ms unsigned)))
(define-alien-type result
    (struct nil (data system-area-pointer) (size size-t) (message (array (unsigned 8) 512))))

(defmacro call (name result &rest arguments)
  "Each argument is (TYPE VALUE). The function is looked up now, as START loads the library."
  `(alien-funcall (sap-alien (sb-sys:int-sap (or (sb-sys:find-dynamic-foreign-symbol-address ,name)
                                                 (error "Call FLAMETAP:START first.")))
                             (function ,result ,@(mapcar #'first arguments)))
                  ,@(mapcar #'second arguments)))

(defmacro with-texts ((variable list) &body body)
  "Binds VARIABLE to a C array of the strings in LIST and a NULL. NIL in the list is NULL too."
  (let ((all (gensym)))
    `(let* ((,all ,list)
            (,variable (make-alien (* char) (1+ (length ,all)))))
       (loop for each in (append ,all '(nil))
             for index from 0
             do (setf (deref ,variable index)
                      (and each (make-alien-string each :external-format *utf-8*))))
       (unwind-protect (progn ,@body)
         (dotimes (index (length ,all))
           (free-alien (deref ,variable index)))
         (free-alien ,variable)))))

(defmacro with-sap ((variable span) &body body)
  "A span lives in Lisp's heap, and may move between calls."
  (let ((vector (gensym)))
    `(let ((,vector ,span))
       (sb-sys:with-pinned-objects (,vector)
         (let ((,variable (if ,vector (sb-sys:vector-sap ,vector) (sb-sys:int-sap 0))))
           ,@body)))))

(defun pairs (alist)
  (loop for (key . value) in alist
        collect (string key)
        collect (princ-to-string value)))

(defun start (&key service labels (library "libflametap.so.0"))
  "LABELS is an alist. True if it started. An image cannot be saved until STOP."
  (unless (sb-sys:find-dynamic-foreign-symbol-address "flametap_start")
    (load-shared-object library :dont-save t))
  (with-texts (texts (list* service (pairs labels)))
    (with-alien ((options options))
      (setf (slot options 'size) (alien-size options :bytes)
            (slot options 'service) (deref texts 0)
            (slot options 'labels) (addr (deref texts 1)))
      (zerop (call "flametap_start" int ((* options) (addr options)))))))

(defun stop ()
  (call "flametap_stop" void))

(defun wait (&optional (seconds 5))
  "True once a bridge has welcomed this process."
  (zerop (call "flametap_wait" int ((* t) nil) (unsigned (round (* 1000 seconds))))))

(defun begin (name &key parent trace-id span-id tags sampled detached)
  "A new transaction, or a span within PARENT. TAGS is an alist."
  (let ((span (make-array +span-size+ :element-type '(unsigned-byte 8) :initial-element 0)))
    (with-texts (texts (list* trace-id span-id (pairs tags)))
      (with-sap (parent-sap parent)
        (with-sap (sap span)
          (with-alien ((options span-options))
            (setf (slot options 'size) (alien-size span-options :bytes)
                  (slot options 'parent) parent-sap
                  (slot options 'trace-id) (deref texts 0)
                  (slot options 'span-id) (deref texts 1)
                  (slot options 'tags) (addr (deref texts 2)))
            (dotimes (index 8)
              (setf (deref (slot options 'flags) index)
                    (if (nth index (list sampled detached)) 1 0)))
            (call "flametap_begin" void (system-area-pointer sap) (text name)
                  ((* span-options) (addr options)))))))
    span))

(defun span-id (span)
  (map 'string #'code-char (subseq span +span-id-offset+ (+ +span-id-offset+ 16))))

(defun set-name (name &optional (span *span*))
  (with-sap (sap span)
    (call "flametap_set_name" void (system-area-pointer sap) (text name))))

(defun set-tag (key value &optional (span *span*))
  (with-sap (sap span)
    (call "flametap_set_tag" void (system-area-pointer sap) (text (string key))
          (text (princ-to-string value)))))

(defun end (span &key status failed)
  (with-sap (sap span)
    (call "flametap_end" void (system-area-pointer sap) (text status) ((boolean 8) failed))))

(defun enter (span)
  (with-sap (sap span)
    (call "flametap_enter" void (system-area-pointer sap))))

(defun leave ()
  (enter nil))

(defmacro with-span ((name &rest options) &body body)
  "Runs BODY as a transaction, or within another WITH-SPAN as a span of that.
It has failed if control leaves BODY early. OPTIONS are those of BEGIN."
  (let ((failed (gensym)) (outer (gensym)))
    `(let* ((,outer *span*)
            (*span* (begin ,name ,@options :parent ,outer))
            (,failed t))
       (unwind-protect (multiple-value-prog1 (progn ,@body) (setf ,failed nil))
         (end *span* :failed ,failed)
         (when ,outer
           (enter ,outer))))))

(defun take-octets (sap size)
  (let ((octets (make-array size :element-type '(unsigned-byte 8))))
    (dotimes (index size)
      (setf (aref octets index) (sb-sys:sap-ref-8 sap index)))
    (free-alien (sap-alien sap (* t)))
    octets))

(defun read-message (array)
  (sb-ext:octets-to-string (coerce (loop for index from 0
                                         for octet = (sb-sys:sap-ref-8 (alien-sap array) index)
                                         until (zerop octet)
                                         collect octet)
                                   '(vector (unsigned-byte 8)))
                           :external-format *utf-8*))

(defconstant +enodata+ 61)

(defun profile (span &key (format "folded") options kind (seconds 5))
  "Waits for the profile, and returns its octets and its notes, or NIL and the reason.
A third value is true if it was not profiled, as in a rest of the bridge's schedule.
OPTIONS is an alist of the format's parameters, and KIND is :WALL or :CPU."
  (with-texts (texts (list* format (pairs options)))
    (with-sap (sap span)
      (with-alien ((request request) (result result))
        (setf (slot request 'size) (alien-size request :bytes)
              (slot request 'format) (deref texts 0)
              (slot request 'options) (addr (deref texts 1))
              (slot request 'kind) (ecase kind ((nil) 0) (:cpu 1) (:wall 2))
              (slot request 'timeout-ms) (round (* 1000 seconds)))
        (let ((outcome (call "flametap_profile" int (system-area-pointer sap)
                             ((* request) (addr request)) ((* result) (addr result)))))
          (values (and (zerop outcome) (take-octets (slot result 'data) (slot result 'size)))
                  (read-message (slot result 'message))
                  (= outcome (- +enodata+))))))))

(defun demand (kind seconds)
  "Has the bridge sample KIND, :WALL or :CPU, from now for that long, in place of its schedule.
Returns true, or NIL and the reason."
  (with-alien ((result result))
    (values (zerop (call "flametap_demand" int (text (string-downcase kind))
                         (unsigned (round (* 1000 seconds))) ((* result) (addr result))))
            (read-message (slot result 'message)))))

(defmacro with-profile ((name &rest options) &body body)
  "Runs BODY as a transaction of its own, and returns what PROFILE does with OPTIONS."
  `(progn (wait)
          (profile (with-span (,name :parent nil :sampled t) ,@body *span*) ,@options)))
